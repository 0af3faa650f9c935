"""The kernels: operators that shape a whole dispatch. Each file registers its own."""

from litewebnn.backends.webgpu.kernels import cells, products, rows  # noqa: F401
