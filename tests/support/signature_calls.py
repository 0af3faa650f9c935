"""A job for a page, or for CPython: a model's signatures called in turn, as an application calls them."""

import litewebnn as lw


async def run_calls(data, calls, backend):
    """The outputs by name of each signature and its inputs in `calls`, with one state, and each one's report."""
    model, sessions, state, results = lw.load(data), {}, None, []
    for signature, inputs in calls:
        if signature not in sessions:
            sessions[signature] = await model.compile(backend, signature=signature, state=state)
        session = sessions[signature]
        results.append((await session.run(inputs), session.report))
        state = session.state
    for session in sessions.values():
        await session.close()
    return [*zip(*results)]
