"""A site or an export over an earlier one leaves just the new one, or else just the old, and the owner's files."""

import hashlib
import json
import os
import signal
import subprocess
import sys

import pytest

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.hosting import site
from support.tiny_files import counting_to_five

OLD = {"model.files/weights.bin": b"1", "model.tflite": b"1", "pyodide/a/old.whl": b"1", "model.json": b"1"}
NEW = {
    "model.files/weights.bin": b"2",
    "model.files/source.bin": b"2",
    "pyodide/new.whl": b"2",
    "model.json": b"2",
}
MANIFEST = ".litewebnn-site.json"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def built():
    builder = lw.GraphBuilder()
    return builder.build({"y": builder.input("x", [2]) + builder.constant([1.0, 2.0])})


def test_an_export_over_another_is_like_a_fresh_one(tmp_path):
    models = [lw.load(counting_to_five().bytes()), built()]
    for i, model in enumerate([*models, models[0]]):
        model.export(tmp_path / "again")
        model.export(tmp_path / str(i) / "again")
        assert contents(tmp_path / "again") == contents(tmp_path / str(i) / "again")


def test_a_site_and_an_export_share_a_folder(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/resnet18.tflite").write_bytes(b"private")
    public = tmp_path / "public"
    assert main(["site", str(public), "--models", str(tmp_path / "models")]) == 0
    built().export(public)
    both = contents(public)
    assert main(["site", str(public)]) == 0 and contents(public) == both
    assert main(["site", str(public), "--demo"]) == 0
    assert both.keys() - contents(public).keys() == {"models/classifier.tflite"}


def test_the_owners_files_stay_and_what_a_killed_writer_left_goes(tmp_path):
    listed = {name: hashlib.sha256(data).hexdigest() for name, data in OLD.items()}
    (tmp_path / MANIFEST).write_text(json.dumps({"version": 1, "files": listed, "pending": {}}))
    drafts = {"model.tflite.0123abcd.part": b"", f"{MANIFEST}.0123abcd.part": b""}
    own = {"pyodide/mine.whl": b"", "mine.bin": b"", "mine.bin.0123abcd.part": b"", "model.tflite": b"edited"}
    for name, data in (OLD | drafts | own).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    site.write(NEW, tmp_path)
    assert contents(tmp_path) == NEW | own and not (tmp_path / "pyodide/a").exists()


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    site.write(OLD, tmp_path / "site")
    (tmp_path / "mine").write_bytes(b"")
    listed = {"pyodide/../../mine": hashlib.sha256(b"").hexdigest()}
    (tmp_path / "site" / MANIFEST).write_text(json.dumps({"files": listed}))
    with pytest.raises(lw.FileError, match="damaged"):
        site.write({"pyodide/new.whl": b""}, tmp_path / "site")
    assert (tmp_path / "mine").exists()


STOPPED = """
import os, pathlib, sys
from litewebnn.cli import stopping
from litewebnn.hosting import site

def count(event, _):
    global left
    if event == "os.rename" and (left := left - 1) == 0:
        os.kill(os.getpid(), {signal})

for left in range(1, 100):
    folder = pathlib.Path(str(left))
    site.write({old}, folder)
    if not os.fork():
        sys.addaudithook(count)
        try:
            stopping.run(lambda: site.write({new}, folder), tidies=True)
        finally:
            os._exit(left <= 0)
    if not os.wait()[1]:
        break
"""


@pytest.mark.skipif(os.name == "nt", reason="it forks")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_at_any_step_mixes_no_old_file_with_a_new(tmp_path, name):
    script = STOPPED.format(signal=int(getattr(signal, name)), old=OLD, new=NEW)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    folders = [*tmp_path.iterdir()]
    assert len(folders) > len(OLD) + len(NEW)
    for folder in folders:
        left = contents(folder)
        if name == "SIGKILL":
            left = {name: data for name, data in left.items() if not name.startswith(".")}
            assert left in (OLD, NEW) or ("model.json" not in left and len({*left.values()}) <= 1)
        else:
            assert left in (OLD, NEW)
        site.write(third := dict.fromkeys(NEW, b"3"), folder)
        assert contents(folder) == third


def test_a_folder_is_still_ours_after_git_has_changed_its_line_ends(tmp_path):
    site.write({"model.js": b"a\nb\n"}, tmp_path)
    (tmp_path / "model.js").write_bytes(b"a\r\nb\r\n")
    site.write({"model.js": b"c\n"}, tmp_path)
    assert contents(tmp_path) == {"model.js": b"c\n"}


def test_an_export_leaves_the_owners_package_alone(tmp_path):
    (tmp_path / "package.json").write_bytes(b"{}")
    built().export(tmp_path)
    assert contents(tmp_path)["package.json"] == b"{}"
