"""The cache makes a derived file once, and deletes those that have lain unused for a month."""

import os
import tarfile
import time
from unittest.mock import patch

import pytest

from litewebnn.hosting import SetupError, bundle, bytecode, downloads, site


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, but for the downloads."""
    for pin in downloads.PYODIDE, downloads.ESBUILD:
        (tmp_path / pin.file).symlink_to(pin.path())
    monkeypatch.setenv("LITEWEBNN_CACHE", str(tmp_path))
    return tmp_path


def age(folder):
    long_ago = time.time() - 31 * 24 * 3600
    for path in folder.iterdir():
        os.utime(path, (long_ago, long_ago))


def contents(folder):
    return sorted(path.read_bytes() for path in folder.iterdir())


def test_a_new_file_drops_the_old_ones_that_are_not_in_use(cache):
    for data in b"used", b"unused":
        downloads.derived("copy", data, data.lower)
    age(cache / "derived")
    assert downloads.derived("copy", b"used", pytest.fail) == b"used"
    downloads.derived("copy", b"new", b"new".lower)
    assert contents(cache / "derived") == [b"new", b"used"]


def test_so_does_new_bytecode(cache, monkeypatch):
    def copy(archives, *_):
        for path, data in archives.items():
            path.write_bytes(data)

    monkeypatch.setattr(bytecode, "_compile", copy)
    bytecode.compiled({"a": b"used", "b": b"unused"}, {})
    age(cache / "bytecode")
    bytecode.compiled({"a": b"used", "b": b"new"}, {})
    assert contents(cache / "bytecode") == [b"new", b"used"]


def test_pyodide_is_unpacked_once(cache):
    with patch.object(tarfile, "open", wraps=tarfile.open) as opened:
        assert site._pyodide() == site._pyodide()
    assert opened.call_count == 1


def test_a_module_that_does_not_bundle_is_named(cache):
    with pytest.raises(SetupError, match=r"(?s)couldn't bundle.*absent\.js.*engines/mine\.js"):
        bundle.build({"engines/mine.js": b'export { x } from "./absent.js";'})
