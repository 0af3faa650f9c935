"""A promise that rejects raises in Python, whatever it rejects with."""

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
