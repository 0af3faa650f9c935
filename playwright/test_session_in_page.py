import asyncio

import numpy as np
import pytest

import litewebnn as lw
from support.sessions import CHECKS
from support.tiny_files import one_operator


@pytest.mark.parametrize("check", CHECKS)
async def test_promise_holds_on_webnn(python, check):
    await python(check, "webnn")


async def test_tensors_are_made_once_and_freed_with_the_session(python):
    async def live():
        from support.in_page import watching
        from support.sessions import doubler

        with watching("MLContext", "createTensor", "dispatch", "destroy") as calls:
            async with await doubler("webnn") as session:
                for _ in range(3):
                    await session.run([1, 2, 3])
            await doubler("webnn")  # dropped without being closed
        return [name for name, _ in calls]

    made = ["createTensor"] * 2
    assert await python(live) == [*made, *["dispatch"] * 3, "destroy", *made, "destroy"]


async def test_the_heap_may_grow_during_a_run(python):
    async def grow():
        from support.sessions import doubler

        session, ballast = await doubler("webnn", 1 << 20), []
        for i in range(4):
            run = asyncio.ensure_future(session.run(np.full(1 << 20, i, np.float32)))
            while not run.done():
                await asyncio.sleep(0)
                if len(ballast) < 3 * (i + 1):
                    ballast.append(np.ones(40 << 20, np.uint8))
            assert (run.result()["y"] == 2 * i).all()

    await python(grow)


async def test_numpy_never_touches_webnn(python):
    async def contexts():
        from support.in_page import watching
        from support.sessions import doubler

        with watching("ML", "createContext") as calls:
            await (await doubler("numpy")).run([1, 2, 3])
        return len(calls)

    assert await python(contexts) == 0


async def test_fetch(python):
    async def fetch(url):
        return [info.shape for info in (await lw.fetch(url)).outputs]

    python.page.files["relu.tflite"] = one_operator("RELU", np.zeros((2, 3), np.float32)).bytes()
    python.page.files["login.html"] = b"<!doctype html><title>Sign in</title>"
    assert await python(fetch, "relu.tflite") == [(2, 3)]
    with pytest.raises(lw.FileError, match=r"can't fetch absent\.tflite: the server answered 404"):
        await python(fetch, "absent.tflite")
    with pytest.raises(
        lw.LiteRtError, match=r"login\.html: this is not a \.tflite model: it looks like a web page"
    ):
        await python(fetch, "login.html")


async def test_the_page_has_no_command_line_code(python):
    async def has_cli():
        from importlib.util import find_spec

        return find_spec("litewebnn.cli") is not None

    assert not await python(has_cli)
