"""SIMD kernels for the NumPy backend in a browser. Their C is in `kernels/`.

`selection` picks the nodes that a kernel takes and fuses their neighbours in, `instructions` is what it
writes, and `machine` lays out the memory and runs them, with NumPy's own kernels for the rest.
"""
