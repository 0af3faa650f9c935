"""The emitters, a file for each family. Each turns a node into steps, and registers itself."""

from litewebnn.backends.wasm.emitters import elementwise, integers, movement, products, rows, windows

__all__ = ["elementwise", "integers", "movement", "products", "rows", "windows"]
