"""Serves a mapping of files on the loopback interface, and nothing else."""

import mimetypes
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from litewebnn.errors import FileError
from litewebnn.hosting import SetupError

Files = Mapping[str, bytes | Path]

# Browsers insist on these, and the system's own table can be wrong about them.
_TYPES = {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".wasm": "application/wasm",
    ".css": "text/css",
}


class Folder(Mapping[str, Path]):
    """The files in a folder as they are now, by relative URL. Not hidden ones, nor links that lead out."""

    def __init__(self, root: Path):
        if not root.is_dir():
            raise FileError(f"there is no folder {root}")
        self._root = root.resolve()

    def __getitem__(self, name: str) -> Path:
        with suppress(OSError, ValueError):
            path = (self._root / name).resolve()
            if path.is_file() and not any(
                part.startswith(".") for part in path.relative_to(self._root).parts
            ):
                return path
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        names = (path.relative_to(self._root).as_posix() for path in sorted(self._root.rglob("*")))
        return (name for name in names if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@contextmanager
def serve(files: Files, *, port: int = 0, prefix: str = "/") -> Iterator[str]:
    """Serve `files` below `prefix` while the block runs, and give their base URL. Port 0 is any free one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path = unquote(urlsplit(self.path).path)
            name = (path + "index.html" * path.endswith("/")).removeprefix(prefix)
            # Another site can have its own name resolve to loopback, but the browser then says that name.
            if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
                self.send_error(HTTPStatus.FORBIDDEN)
                return
            if not path.startswith(prefix) or name not in files:
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            body = source if isinstance(source := files[name], bytes) else source.read_bytes()
            kind = _TYPES.get(PurePosixPath(name).suffix) or mimetypes.guess_type(name)[0]
            with suppress(ConnectionError):
                self.send_response(HTTPStatus.OK)
                self.send_header("Content-Type", kind or "application/octet-stream")
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "no-cache")
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except (OSError, OverflowError) as error:
        raise SetupError(f"can't serve on port {port}: {error}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()
