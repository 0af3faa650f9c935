"""A promise of ours that rejects raises in Python, whatever it rejects with."""

import asyncio

import pytest

REASONS = {
    "'plain words'": "Error: plain words",
    "undefined": "Error: a promise was rejected with no reason",
    "7": "Error: 7",
    "({ name: 'Odd', message: 'no stack' })": "Odd: no stack",
    "Object.create(null)": "Error",
    "new QuotaExceededError('full')": "QuotaExceededError: full",
    "new TypeError('a real one')": "TypeError: a real one",
}


async def fetched(reason):
    import js

    import litewebnn as lw

    fetch, js.fetch = js.fetch, js.Function(f"return Promise.reject({reason})")
    try:
        await lw.fetch("model.tflite")
    except lw.FileError as error:
        return str(error)
    finally:
        js.fetch = fetch


@pytest.mark.parametrize("reason", REASONS)
async def test_any_rejection_is_an_error_of_ours(python, reason):
    message = await asyncio.wait_for(python(fetched, reason), 60)
    assert message.startswith(f"can't fetch model.tflite: {REASONS[reason]}")


async def refused(step):
    import js

    import litewebnn as lw
    from litewebnn.browser import sounds
    from support.sessions import doubler

    owner, name, use = {
        "body": (js.Response.prototype, "arrayBuffer", lambda: lw.fetch("litewebnn-runtime.html")),
        "picture": (js.self, "createImageBitmap", lambda: lw.page.picture(b"")),
        "sound": (js.BaseAudioContext.prototype, "decodeAudioData", lambda: sounds.decode(b"", 1, "")),
        "engine": (js.MLGraphBuilder.prototype, "build", lambda: doubler("webnn")),
    }[step]
    usual = js.Object.getOwnPropertyDescriptor(owner, name)
    setattr(owner, name, js.Function("return Promise.reject('plain words')"))
    try:
        await use()
    except lw.Error as error:
        return str(error)
    finally:
        js.Object.defineProperty(owner, name, usual)


@pytest.mark.parametrize("step", ["body", "picture", "sound", "engine"])
async def test_each_kind_of_call_that_we_await_raises(python, step):
    assert "plain words" in await asyncio.wait_for(python(refused, step), 60)


async def test_the_futures_of_other_code_are_left_alone(python):
    async def module_of_the_setter():
        from _pyodide import _future_helper

        return _future_helper.set_exception.__module__

    assert await python(module_of_the_setter) == "_pyodide._future_helper"


async def store(size):
    import litewebnn as lw

    weights = {"w": lw.Parameter(lw.rng().random(size))}
    try:
        await lw.Checkpoint.of(weights).store("run")
        problem = None
    except lw.FileError as error:
        problem = str(error)
    return problem, (await lw.Checkpoint.stored("run")).weights["w"].size


async def test_a_full_storage_says_so_and_keeps_the_last_checkpoint(browser, fresh_python):
    async with fresh_python(browser) as python:
        page = python.page.page
        debugger, origin = await page.context.new_cdp_session(page), await page.evaluate("origin")
        await debugger.send("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 500_000})
        assert await python(store, 10) == (None, 10)
        problem = "can't store 'run': QuotaExceededError: the browser's storage for this site is full"
        assert await asyncio.wait_for(python(store, 1_000_000), 60) == (problem, 10)
