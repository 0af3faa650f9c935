"""The emitters, a file for each family. Each turns a node into steps, and registers itself."""

from litewebnn.backends.wasm.emitters import (
    elementwise,
    folds,
    integers,
    movement,
    products,
    ranking,
    recurrence,
    rows,
    spectra,
    windows,
)

__all__ = [
    "elementwise",
    "folds",
    "integers",
    "movement",
    "products",
    "ranking",
    "recurrence",
    "rows",
    "spectra",
    "windows",
]
