"""Damaged files that still load reach the browser's WebNN and the C kernels, which must survive them."""

import asyncio
import warnings
from contextlib import suppress

import litewebnn as lw
from litewebnn import limits
from support import fuzzing
from support.shared import shared


async def survive(files, elements):
    from contextlib import suppress
    from unittest.mock import patch

    from litewebnn import limits
    from litewebnn.backends import BACKENDS
    from litewebnn.io.arrays import sample_inputs
    from support.guarded import Guarded

    ran, guarded = 0, Guarded()
    with patch.object(limits, "ELEMENTS", elements):
        for file in files:
            try:
                model = lw.load(file)
            except lw.Error:  # the browser's 32-bit indices may refuse what CPython loads
                continue
            for before in (), BACKENDS[:1]:
                with suppress(lw.Error, TimeoutError):
                    await asyncio.wait_for(
                        (await guarded.compile(model, *before)).run(*sample_inputs(model.inputs)), 2
                    )
                    ran += 1
    return ran


async def test_damaged_files_that_load(python, request, monkeypatch, figure):
    shared()
    attempts = [*map(fuzzing.damaged, range(request.config.getoption("--mutations") // 5))]
    monkeypatch.setattr(limits, "ELEMENTS", fuzzing.ELEMENTS)
    files = []
    for kind, attempt in attempts:
        with suppress(lw.Error), warnings.catch_warnings(action="ignore"):
            if kind in ("operator", "file") and lw.load(attempt.args[0]):
                files += attempt.args
    ran = sum(
        [await python(survive, files[i : i + 100], fuzzing.ELEMENTS) for i in range(0, len(files), 100)]
    )
    figure(
        f"{len(files)} damaged files that load: {ran} runs gave a result in the browser, on the two backends"
    )
    assert ran > len(files)
