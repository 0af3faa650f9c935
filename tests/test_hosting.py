"""Sites, servers and the download cache keep to what is their own."""

import http.client
import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

import litewebnn as lw
from litewebnn.hosting import site
from litewebnn.hosting.downloads import FLATBUFFERS
from litewebnn.hosting.server import Folder, serve


def test_a_served_folder_has_nothing_from_outside(tmp_path):
    (root := tmp_path / "site").mkdir()
    for path in tmp_path / "secret.txt", root / ".env":
        path.write_text("secret")
    (root / "link.txt").symlink_to(tmp_path / "secret.txt")
    with serve(Folder(root)) as url:

        def status(path, **headers):
            connection = http.client.HTTPConnection(urlsplit(url).netloc)
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

        (root / "é new.txt").write_text("public")
        assert urlsplit(url).hostname == "127.0.0.1" and status("/%C3%A9%20new.txt") == 200
        outside = [
            "/../secret.txt",
            "/%2e%2e/secret.txt",
            f"/%2F{tmp_path}/secret.txt",
            "/link.txt",
            "/.env",
            "/%00",
        ]
        assert [*map(status, outside)] == [404] * len(outside)
        assert status("/%C3%A9%20new.txt", Host="elsewhere.example") == 403


def test_a_site_writes_through_no_link_and_adopts_no_file(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    (tmp_path / "same").write_bytes(b"old")
    site.write({"same": b"old"}, tmp_path)
    for name in "link", "same", "same/inner":
        with pytest.raises(lw.FileError, match="in the way"):
            site.write({"first": b"new", name: b"new"}, tmp_path)
    assert (tmp_path / "same").read_bytes() == b"old" and not {"first", "nowhere"} & {
        path.name for path in tmp_path.iterdir()
    }


def test_two_commands_fill_the_cache_at_once_over_half_a_download(tmp_path):
    whole = FLATBUFFERS.read()
    (tmp_path / FLATBUFFERS.file).write_bytes(whole[: len(whole) // 2])
    script = (
        "import sys; from litewebnn.hosting.downloads import *; sys.stdout.buffer.write(FLATBUFFERS.read())"
    )
    how = {"env": os.environ | {"LITEWEBNN_CACHE": str(tmp_path)}, "stdout": subprocess.PIPE}
    commands = [subprocess.Popen([sys.executable, "-c", script], **how) for _ in range(2)]
    assert [command.communicate()[0] for command in commands] == [whole] * 2
    assert [path.name for path in tmp_path.iterdir()] == [FLATBUFFERS.file]
