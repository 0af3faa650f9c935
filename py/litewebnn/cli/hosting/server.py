"""Serves a mapping of files on the loopback interface, and nothing else."""

import mimetypes
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from litewebnn.cli.hosting import SetupError
from litewebnn.errors import FileError

Files = Mapping[str, bytes | Path]

# Browsers insist on these, and the system's own table can be wrong about them.
_TYPES = {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".wasm": "application/wasm",
    ".css": "text/css",
}


def folder_files(folder: Path) -> dict[str, Path]:
    """The files in `folder`, by relative URL."""
    if not folder.is_dir():
        raise FileError(f"there is no folder {folder}")
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


@contextmanager
def serve(files: Files, *, port: int = 0, prefix: str = "/") -> Iterator[str]:
    """Serve `files` below `prefix` while the block runs, and give their base URL. Port 0 is any free one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path = unquote(urlsplit(self.path).path)
            name = (path + "index.html" * path.endswith("/")).removeprefix(prefix)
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
