"""The package works from a clone with Windows' line ends, and in an environment with no pip."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import flatbuffers
import numpy as np

import litewebnn as lw
from litewebnn.hosting.downloads import FLATBUFFERS
from support.shared import ROOT

PUBLISHED = """
import hashlib, json
from litewebnn.hosting import demos, notebooks, wheel
web = wheel.assets("web")
files = demos.files() | wheel.assets("webnn_bridge") | {"wheel": wheel.build(), "notices": wheel.notices()}
files |= {name: notebooks.notebook(web[name].decode()) for name in web if name.endswith(".md")}
hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
print(json.dumps([wheel.__file__, notebooks.wheels(), hashes]))
"""


def git(*args):
    return subprocess.run(["git", *map(str, args)], check=True, capture_output=True, text=True).stdout


def published(root):
    environment = os.environ | {"PYTHONPATH": str(root / "py")}
    source, *rest = json.loads(subprocess.check_output([sys.executable, "-c", PUBLISHED], env=environment))
    assert Path(source).is_relative_to(root)
    return rest


def test_a_clone_keeps_its_line_ends_and_sources_with_others_give_the_same_site(tmp_path):
    git("clone", "--config=core.autocrlf=true", ROOT, clone := tmp_path / "clone")
    assert "w/crlf" not in git("-C", clone, "ls-files", "--eol")
    for built in (ROOT / "py").rglob("*.wasm"):
        shutil.copy(built, clone / built.relative_to(ROOT))
    usual = published(clone)

    (clone / ".git/info/attributes").write_text("* text=auto eol=crlf")
    git("-C", clone, "rm", "-r", "--quiet", ".")
    git("-C", clone, "reset", "--hard")
    assert b"```python\r\n" in (clone / "web/notebooks/1-run-a-model.md").read_bytes()
    assert published(clone) == usual


def test_wheels_are_fetched_where_there_is_no_pip(tmp_path):
    venv.create(tmp_path / "env", with_pip=False)
    (tmp_path / "packages").mkdir()
    for module in lw, np, flatbuffers:
        for path in (package := Path(module.__file__).parent).parent.glob(f"{package.name}*"):
            (tmp_path / "packages" / path.name).symlink_to(path)
    variables = {"PYTHONPATH": str(tmp_path / "packages"), "LITEWEBNN_CACHE": str(tmp_path), "PATH": ""}
    python = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    how = {"env": os.environ | variables, "capture_output": True, "text": True}
    assert "No module named pip" in subprocess.run([python, "-m", "pip"], **how).stderr
    done = subprocess.run(
        [python, "-c", "from litewebnn.hosting.downloads import *; FLATBUFFERS.path()"], **how
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / FLATBUFFERS.file).read_bytes() == FLATBUFFERS.read()
