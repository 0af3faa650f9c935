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


async def test_pyodide_knows_that_the_packages_are_installed(python):
    async def load_again():
        from importlib.metadata import version

        import pyodide_js

        return len(await pyodide_js.loadPackage("litewebnn", messageCallback=len)), version("litewebnn")

    assert await python(load_again) == (0, lw.__version__)
