"""The backends. A new one is a folder here, a file in `webnn_bridge/engines/`, and a place in `BACKENDS`."""

from litewebnn.backends.numpy import NumPy
from litewebnn.backends.protocol import Backend
from litewebnn.backends.wasm import Wasm
from litewebnn.backends.webgpu import WebGPU
from litewebnn.backends.webnn import WebNN

FALLBACK: tuple[Backend, ...] = (Wasm(), NumPy())
"""Together they run anything, anywhere."""

WEBNN, WEBGPU = WebNN(), WebGPU()
BACKENDS: tuple[Backend, ...] = (WEBNN, WEBGPU, *FALLBACK)

TITLES = {backend.name: backend.title for backend in BACKENDS}
AUTOMATIC = [*dict.fromkeys(backend.name for backend in BACKENDS if backend.is_automatic)]
"""The names of those that "auto" tries for any graph, in order."""
ON_TRIAL = tuple(backend for backend in BACKENDS if not backend.is_automatic)
"""The backends that "auto" takes for a graph only once they have proved faster on the visitor's device."""
