"""The packages that `python.js` unpacks itself behave as those that Pyodide installs."""

import numpy as np

import litewebnn as lw


async def test_numpy_links_its_libraries_on_first_use(python):
    async def compute():
        return (
            np.fft.fft([1, 0]).real,
            np.linalg.inv([[2.0]]),
            np.random.default_rng(0).integers(1000, size=3),
        )

    for found, expected in zip(await python(compute), await compute(), strict=True):
        np.testing.assert_array_equal(found, expected)


async def test_deferred_modules_are_not_loaded_by_a_start_and_work_when_used(
    browser_without_webnn, fresh_python
):
    async def use():
        import sys
        import traceback

        from sitecustomize import DEFERRED

        def loaded():
            return [hasattr(sys.modules[name], "__file__") for name in DEFERRED]

        before = loaded()
        np.testing.assert_equal(1, 1)  # its import reads LAPACK's module as an attribute of `linalg`
        lines = traceback.format_exception(KeyError("key"), colorize=True)
        return before, "\x1b[" in lines[-1], np.linalg.det([[2.0]]), np.linalg.eigvals([[3.0]])[0], loaded()

    async with fresh_python(browser_without_webnn) as python:
        assert await python(use) == ([False, False], True, 2, 3, [True, True])


async def test_pyodide_knows_that_the_packages_are_installed(python):
    async def load_again():
        from importlib.metadata import version

        import pyodide_js

        return len(await pyodide_js.loadPackage("litewebnn", messageCallback=len)), version("litewebnn")

    assert await python(load_again) == (0, lw.__version__)


async def test_a_start_leaves_the_collector_on_and_spares_it_the_modules(python):
    async def collector():
        import gc

        return gc.isenabled(), any(thing is vars(np) or thing is vars(lw) for thing in gc.get_objects())

    assert await python(collector) == (True, False)


async def test_bytecode_is_found_with_no_look_at_its_file_and_later_modules_are_found(python):
    async def imports():
        import email
        import importlib.machinery
        import posix
        import sysconfig
        from pathlib import Path
        from unittest.mock import patch

        with patch.object(posix, "stat", wraps=posix.stat) as stat:
            assert importlib.machinery.PathFinder.find_spec("email.iterators", email.__path__)
            looked_at = [call.args[0] for call in stat.mock_calls]
        (path := Path(sysconfig.get_path("purelib"), "installed_later.py")).write_text("value = 1")
        importlib.invalidate_caches()
        value = importlib.import_module("installed_later").value
        path.unlink()
        return [name for name in looked_at if "iterators" in name], value

    assert await python(imports) == ([], 1)
