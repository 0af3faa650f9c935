import asyncio

import numpy as np
import pytest

import litewebnn as lw
from support.programs import a_running_total
from support.sessions import CHECKS, an_endless_loop_can_be_cancelled, no_update_of_the_state_is_lost
from support.tiny_files import counting_to_five, one_operator


@pytest.mark.parametrize("check", CHECKS)
async def test_promise_holds_on_webnn(python, check):
    await python(check, "webnn")


async def test_tensors_are_made_once_and_freed_with_the_session(browser, fresh_python):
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
    async with fresh_python(browser) as python:
        assert await python(live) == [*made, *["dispatch"] * 3, "destroy", "destroy"]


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

        return any(map(find_spec, ["litewebnn.cli", "litewebnn.hosting"]))

    assert not await python(has_cli)


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
async def test_an_endless_loop_can_be_cancelled(python, backend):
    assert await python(an_endless_loop_can_be_cancelled, counting_to_five().bytes(), backend) == [[5]]


@pytest.mark.parametrize(
    ("says_length", "words"), [(True, "download of .* was cut short"), (False, "cut short or damaged")]
)
async def test_a_download_that_is_cut_short(python, says_length, words):
    async def fetch(url):
        await lw.fetch(url)

    data = counting_to_five().bytes()

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        length = b"Content-Length: %d\r\n" % len(data) * says_length
        writer.write(b"HTTP/1.0 200 OK\r\nAccess-Control-Allow-Origin: *\r\n" + length + b"\r\n" + data[:200])
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        with pytest.raises(lw.Error, match=words):
            await python(fetch, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/model.tflite")


async def test_a_model_too_large_for_the_heap(browser, fresh_python):
    async def overflow():
        from support.sessions import doubler

        b = lw.GraphBuilder()
        first, *rest = (b.exp(b.expand(b.input(f"x{i}", [1]), [400_000_000])) for i in range(3))
        messages = []
        for finish in b.sin, b.abs:  # on NumPy's kernels, and in the SIMD machine's arena
            try:
                session = await b.build({"y": finish(sum(rest, first))}).compile("numpy")
                await session.run([1], [2], [3])
            except lw.LimitError as error:
                messages.append(str(error))
        ballast = []
        try:
            while True:
                ballast.append(np.empty(100 << 20, np.uint8))
        except MemoryError:
            megabytes = 100 * len(ballast)
            del ballast[-1]
        await lw.Checkpoint.of(lw.nn.Linear(999, 999), settings="whole").store("high")
        results = [(await (await doubler(name)).run([1, 2, 3]))["y"].tolist() for name in ("webnn", "numpy")]
        return messages, megabytes, results, (await lw.Checkpoint.stored("high")).settings

    async with fresh_python(browser) as python:
        messages, megabytes, *afterwards = await python(overflow)
    assert len(messages) == 2 and all("isn't enough memory" in message for message in messages)
    assert 1700 <= megabytes < 2048 and afterwards == [[[2, 4, 6]] * 2, "whole"]


async def test_an_option_that_is_a_large_integer(python):
    async def scaled():
        b = lw.GraphBuilder()
        session = await b.build({"y": b.linear(b.input("x", [1]), alpha=2**60)}).compile("webnn")
        return (await session.run([2]))["y"].item()

    assert await python(scaled) == 2**61


async def test_no_update_of_the_state_is_lost(python):
    await python(no_update_of_the_state_is_lost, a_running_total()[0].bytes(), "webnn")


async def test_inner_tensors_that_would_crash_the_tab_stay_off_webnn(browser, fresh_python):
    async def placed(rows):
        b = lw.GraphBuilder()
        x = b.input("x", [rows, 1])
        for shape in (1, 1024), (1024, 1024), (1024, 1):
            x = (x @ b.constant(np.ones(shape, np.float32)) + 1).relu()
        try:
            return (await b.build({"y": x}).compile("webnn")).report.nodes["numpy"]
        except lw.BackendError as error:
            return str(error)

    async with fresh_python(browser) as python:
        assert await python(placed, 98_000) == 0
        assert "Chromium may crash past 768 MiB of inner tensors" in await python(placed, 132_000)
