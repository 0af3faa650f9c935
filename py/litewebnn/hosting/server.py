"""Serves a mapping of files on the loopback interface, and nothing else."""

import mimetypes
import os
import shutil
import threading
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qsl, unquote, urlsplit

from litewebnn.errors import Error, FileError
from litewebnn.hosting import SetupError, isolation

Files = Mapping[str, bytes | Path]
Action = Callable[..., bytes | None]
"""A handler of POST. It takes a request's body, and its query as keywords, and gives the answer's body, if any."""

_CHUNK_BYTES = 1 << 20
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


class _Server(ThreadingHTTPServer):
    allow_reuse_address = os.name != "nt"  # there it would let two servers have one port


@contextmanager
def serve(
    files: Files,
    *,
    port: int = 0,
    prefix: str = "/",
    actions: Mapping[str, Action] | None = None,
    isolated: bool = True,
) -> Iterator[str]:
    """Serve `files` below `prefix` while the block runs, and give their base URL. Port 0 is any free one.

    Whoever knows that URL can POST to the `actions`, so they need a `prefix` that nobody can guess.
    Pages that aren't `isolated` are served as by a host that sets no headers.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if name := self._name_among(files):
                kind = _TYPES.get(PurePosixPath(name).suffix) or mimetypes.guess_type(name)[0]
                browser = self.headers.get("User-Agent", "")
                headers = isolation.headers(name, files, browser) if isolated else {}
                self._answer(files[name], kind, headers=headers)

        def do_POST(self) -> None:
            if (name := self._name_among(actions or {})) and actions:
                body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
                if len(body) < length:  # the browser died as it sent them
                    return
                try:
                    answer = actions[name](body, **dict(parse_qsl(urlsplit(self.path).query, True)))
                except Error as error:
                    self._answer(str(error).encode(errors="replace"), status=HTTPStatus.CONFLICT)
                else:
                    self._answer(
                        answer or b"", status=HTTPStatus.NO_CONTENT if answer is None else HTTPStatus.OK
                    )

        def _name_among(self, names: Container[str]) -> str | None:
            """The name that is asked for, if it is among `names`. Otherwise the request is refused."""
            path = unquote(urlsplit(self.path).path)
            name = (f"{path}index.html" if path.endswith("/") else path).removeprefix(prefix)
            # Another site can have its own name resolve to loopback, but the browser then says that name.
            if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
                self.send_error(HTTPStatus.FORBIDDEN)
            elif not path.startswith(prefix) or name not in names:
                self.send_error(HTTPStatus.NOT_FOUND)
            else:
                return name
            return None

        def _answer(
            self,
            body: bytes | Path,
            kind: str | None = None,
            status: HTTPStatus = HTTPStatus.OK,
            headers: Mapping[str, str] | None = None,
        ) -> None:
            with (
                suppress(ConnectionError),
                BytesIO(body) if isinstance(body, bytes) else body.open("rb") as file,
            ):
                self.send_response(status)
                self.send_header("Content-Type", kind or "application/octet-stream")
                self.send_header("Content-Length", str(file.seek(0, os.SEEK_END)))
                self.send_header("Cache-Control", "no-cache")
                for header in (headers or {}).items():
                    self.send_header(*header)
                self.end_headers()
                file.seek(0)
                shutil.copyfileobj(file, self.wfile, _CHUNK_BYTES)

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = _Server(("127.0.0.1", port), Handler)
    except (OSError, OverflowError) as error:
        raise SetupError(f"can't serve on port {port}: {error}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()
