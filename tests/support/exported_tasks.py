"""Drives an exported task in a page, and holds its answers to Python's."""

import json
from base64 import b64encode
from contextlib import asynccontextmanager

import numpy as np

from support.exports import opened

BITMAP = "async (file) => createImageBitmap(new Blob([Uint8Array.from(atob(file), (c) => c.charCodeAt(0))]))"
"""A script that decodes what `encoded` gives."""
PLAIN = "(answer) => JSON.stringify(answer, (_, x) => (ArrayBuffer.isView(x) ? [...x] : x))"


def encoded(file):
    return b64encode(file).decode()


class ExportedTask:
    """The page has the task as `task`."""

    def __init__(self, exported):
        self.page, self.requests = exported.page, exported.requests

    async def evaluate(self, script, argument=None):
        """The answer that a script's function gives, with lists for typed arrays."""
        return json.loads(await self.page.evaluate(f"async (x) => ({PLAIN})(await ({script})(x))", argument))

    async def on_picture(self, file, **options):
        script = f"async ([file, options]) => task.run(await ({BITMAP})(file), options)"
        return await self.evaluate(script, [encoded(file), options])

    async def backend(self):
        assert not any("pyodide" in url for url in self.requests)
        return await self.page.evaluate("task.backend")


@asynccontextmanager
async def loaded_task(browser, folder, **options):
    async with opened(browser, folder) as exported:
        script = "async (options) => { globalThis.task = await (await import('./a b/model.js')).loadTask(options) }"
        await exported.page.evaluate(script, options)
        yield ExportedTask(exported)


def as_in_javascript(answer):
    """Python's answer in an export's form. An array becomes `{ data, shape }`."""
    match answer:
        case np.ndarray():
            return {"kind": "embedding", "vectors": _tensor(answer)}
        case _ if hasattr(answer, "to_dict"):
            return _with_tensors(answer.to_dict())
        case list():
            return [*map(as_in_javascript, answer)]
    return answer


def _tensor(array):
    return {"data": array.ravel().tolist(), "shape": array.shape}


def _with_tensors(plain):
    match plain:
        case np.ndarray():
            return _tensor(plain)
        case dict():
            return {key: _with_tensors(value) for key, value in plain.items()}
        case list():
            return [*map(_with_tensors, plain)]
    return plain


def assert_same(ours, theirs, tolerances, key=None):
    """Two plain answers have the same keys, lengths and texts. `tolerances` has one for the numbers under each key."""
    if key == "mask" and isinstance(theirs, dict):  # rounding decides a pixel whose two best scores tie
        assert [*ours["shape"]] == [*theirs["shape"]] and np.not_equal(ours["data"], theirs["data"]).sum() < 5
    elif isinstance(theirs, dict):
        assert [*ours] == [*theirs]
        for name in theirs:
            assert_same(ours[name], theirs[name], tolerances, name)
    elif key in tolerances:
        np.testing.assert_allclose(
            np.array(ours), np.array(theirs), rtol=0, atol=tolerances[key], err_msg=key
        )
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), key
        for pair in zip(ours, theirs):
            assert_same(*pair, tolerances, key)
    else:
        assert ours == theirs, key


async def exported_vectors(browser, folder, texts):
    async with loaded_task(browser, folder) as task:
        vectors = (await task.evaluate("(texts) => task.run(texts)", texts))["vectors"]
        assert await task.backend() != "python"
    return np.reshape(vectors["data"], vectors["shape"])
