"""A loopback server of one file, whose habits a test sets, and changes between visits."""

import gzip
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OLD_DATE, OLDER_DATE = "Mon, 01 Jan 2024 00:00:00 GMT", "Sun, 01 Jan 2023 00:00:00 GMT"
SAME_SECOND = "Tue, 02 Jan 2024 00:00:00 GMT"
"""The `Date` of every response."""


class Host(ThreadingHTTPServer):
    """By default it is a stock static server with CORS: it sends `Last-Modified`, and no `Cache-Control`."""

    data = b"old"
    date = OLD_DATE
    headers = ()
    status = head_status = 200
    location = None
    """Where it redirects to."""
    allows_cors = takes_ranges = states_length = True
    compresses = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/file"
        self.bodies = 0
        """How often it has sent the whole file."""

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        host, is_head = self.server, self.command == "HEAD"
        status, body = max(host.status, host.head_status * is_head), host.data
        headers = {
            "Date": SAME_SECOND,
            "Last-Modified": host.date,
            "Connection": "close",
            **dict(host.headers),
        }
        if host.allows_cors:
            headers["Access-Control-Allow-Origin"] = "*"
        if host.location:
            status, headers["Location"] = 302, host.location
        if status != 200:
            body = b""
        elif host.takes_ranges and self.headers["Range"] == "bytes=0-0":
            status, body, headers["Content-Range"] = 206, body[:1], f"bytes 0-0/{len(body)}"
        elif host.compresses:
            headers |= {"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"}
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed := gzip.compress(body)), packed)
        if host.states_length and "Transfer-Encoding" not in headers:
            headers["Content-Length"] = len(body)
        host.bodies += status == 200 and not is_head
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # a browser that wants only the headers hangs up
            self.end_headers()
            self.wfile.write(b"" if is_head else body)

    do_HEAD = do_GET


@contextmanager
def file_host(**habits):
    host = Host()
    vars(host).update(habits)
    threading.Thread(target=host.serve_forever, args=[0.01]).start()
    try:
        yield host
    finally:
        host.stop()
