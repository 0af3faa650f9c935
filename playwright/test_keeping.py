"""What a script saves under `exec`, or a page under `demo`, outlasts the command, however that ends."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from queue import Queue
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

import litewebnn as lw
from litewebnn.hosting.server import serve
from support.installed import installed
from support.shared import ROOT

SAVING = """
import numpy as np, litewebnn as lw
checkpoint = lw.Checkpoint.of({"w": lw.Parameter([1.0, 2.0])})
checkpoint.save("run.safetensors")
await checkpoint.store("my run")
log = open("log.txt", "w")
print("epoch 1", file=log, flush=True)
np.save("last.npy", [1])
torn = open("last.npy", "wb")
torn.write(b"half")
torn.flush()
print("saved", flush=True)
while True: pass
"""


@contextmanager
def started(folder, *args, **variables):
    line = [sys.executable, "-m", "litewebnn", *args]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        line, cwd=folder, env=os.environ | variables, start_new_session=True, **pipes
    ) as command:
        try:
            yield command
        finally:
            command.kill()


@pytest.fixture
def execute(webnn_executable, tmp_path):
    def start(script, *options):
        (tmp_path / "train.py").write_text(script, "utf-8")
        return started(tmp_path, "exec", *options, "train.py", LITEWEBNN_BROWSER=webnn_executable)

    return start


def ended(running):
    with running as command:
        out, err = command.communicate(timeout=200)
    return command.returncode, out, err


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_tab(command):
    for child in psutil.Process(command.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # the browser's helpers come and go
            if "--type=renderer" in " ".join(child.cmdline()):
                child.kill()


ENDINGS = {
    "Ctrl-C": (lambda command: os.killpg(command.pid, signal.SIGINT), 130, []),
    "SIGINT": (lambda command: command.send_signal(signal.SIGINT), 130, []),
    "SIGTERM": (lambda command: command.terminate(), -signal.SIGTERM, []),
    "SIGKILL": (lambda command: command.kill(), -signal.SIGKILL, None),
    "a crashed tab": (kill_tab, 1, ["litewebnn: error: the browser failed: Target crashed"]),
}
"""How to end a command, its status then, and what it says beside its notice of the unfinished file."""
WAITING = SAVING.replace("while True: pass", "await __import__('asyncio').Event().wait()")


@pytest.mark.parametrize(
    ("ending", "script"),
    [*((name, SAVING) for name in ENDINGS), ("Ctrl-C", WAITING)],
    ids=[*ENDINGS, "waiting"],
)
def test_any_ending_keeps_the_saved_files_and_leaves_no_browser(execute, tmp_path, ending, script):
    end, status, message = ENDINGS[ending]
    with execute(script, "--out", "kept") as command:
        assert command.stdout.readline() == "saved\n"
        children = psutil.Process(command.pid).children(recursive=True)
        end(command)
        _, err = command.communicate(timeout=60)
    assert command.returncode == status and len(children) > 3
    if message is not None:
        notice, *rest = err.splitlines()
        assert "last.npy.unfinished" in notice and rest == message
    deadline = time.monotonic() + 10
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    kept = contents(tmp_path / "kept")
    assert kept.keys() == {"run.safetensors", "log.txt", "last.npy", "last.npy.unfinished"}
    assert lw.Checkpoint.load(kept["run.safetensors"]).weights["w"].tolist() == [1, 2]
    assert kept["log.txt"] == b"epoch 1\n" and np.load(tmp_path / "kept/last.npy") == [1]


def test_commands_share_a_storage_even_at_once_and_no_folder_of_files(execute, tmp_path):
    resuming = """
import litewebnn as lw
print((await lw.Checkpoint.stored("my run")).weights["w"], await lw.Checkpoint.stored("My run"))
open("log.txt", "w").write("second")
"""
    with execute(WAITING) as first:
        assert first.stdout.readline() == "saved\n"
        status, out, err = ended(execute(resuming))
    assert (status, out) == (0, "[1. 2.] None\n") and "go to train-out-2\n" in err
    assert [(tmp_path / name / "log.txt").read_text() for name in ("train-out", "train-out-2")] == [
        "epoch 1\n",
        "second",
    ]


FILE_WORK = """
import atexit, gzip, os, pathlib, shutil, tempfile, zipfile
import helper
for epoch in range(3):
    os.makedirs(f"epochs/{epoch}")
    pathlib.Path(f"epochs/{epoch}/a +&é.txt").write_text(str(epoch), "utf-8")
    shutil.rmtree(f"epochs/{epoch - 1}", ignore_errors=True)
os.rename("epochs", "best")
with open("old.txt", "a") as file:
    file.write(" and new")
with open("patched", "wb", buffering=0) as file:
    for i in range(3000):
        file.write(b"%d," % i)
    file.seek(2)
    file.write(b"!")
    file.truncate(9000)
with tempfile.TemporaryDirectory() as scratch:
    pathlib.Path(scratch, "draft").write_bytes(bytes(range(256)) * 1000)
    shutil.move(f"{scratch}/draft", "moved")
os.rename("mounted.txt", "renamed.txt")
open("empty", "w").close()
with zipfile.ZipFile("archive.zip", "w") as archive:
    archive.writestr(zipfile.ZipInfo("inner"), "text")
left_open = open("left open", "w")
left_open.write("never flushed")
packed = gzip.GzipFile("packed.gz", "wb", 0, mtime=0)
packed.write(b"never closed")
atexit.register(lambda: open("last words", "w").write("bye"))
"""


def test_the_files_are_those_that_python_itself_leaves(execute, tmp_path):
    for name, text in {"old.txt": "old", "mounted.txt": "mounted", "helper.py": ""}.items():
        for folder in tmp_path / "native", tmp_path / "mounted":
            folder.mkdir(exist_ok=True)
            (folder / name).write_text(text)
    outside = "\nopen('/tmp/elsewhere', 'w').write('kept too')"
    status, _, err = ended(execute(FILE_WORK + outside, "--mount", "mounted", "--out", "mounted"))
    subprocess.run([sys.executable, "-B", "-c", FILE_WORK], cwd=tmp_path / "native", check=True)
    ours = {"mounted.txt": b"mounted", "_root/tmp/elsewhere": b"kept too"}
    assert status == 0 and [line for line in err.splitlines() if "replacing" in line] == [
        "replacing mounted/old.txt"
    ]
    assert contents(tmp_path / "mounted") == contents(tmp_path / "native") | ours
    assert not (tmp_path / "mounted/epochs").exists()


def test_a_file_that_cannot_be_kept_fails_the_script_and_the_command(execute, tmp_path):
    (tmp_path / "kept/taken").mkdir(parents=True)
    script = "try:\n with open('taken', 'w') as f: f.write('x')\nexcept OSError: print('raised')"
    status, out, err = ended(execute(script, "--out", "kept"))
    assert (status, out) == (1, "raised\n") and "error: can't keep the script's taken" in err
    assert "it is not a folder" in ended(execute("", "--out", "train.py/inner"))[2]


COUNTING = """<!doctype html><script type="module">
import { get, put } from "./storage.js";
const visits = ((await get("visits"))?.[0] ?? 0) + 1;
await put("visits", { getBuffer: () => ({ data: Uint8Array.of(visits), release() {} }) });
fetch("REPORT" + visits, { mode: "no-cors" });
</script>"""


@pytest.fixture
def screen():
    with subprocess.Popen(
        [installed("Xvfb"), "-displayfd", "1"], stdout=subprocess.PIPE, text=True
    ) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_the_window_of_demo_keeps_its_storage_even_if_its_port_is_busy(tmp_path, screen):
    variables = {"DISPLAY": screen, "LITEWEBNN_PROFILES": str(tmp_path / "profiles")}
    variables["LITEWEBNN_BROWSER"] = installed("chromium")  # the one with WebNN has no window
    (tmp_path / "site").mkdir()
    shutil.copy(ROOT / "webnn_bridge/storage.js", tmp_path / "site")
    reports = Queue()

    class Reports(dict):
        def __contains__(self, visits):
            reports.put(int(visits))

    @contextmanager
    def demo():
        with started(tmp_path, "demo", "site", **variables) as command:
            yield urlsplit(command.stdout.readline()).port, reports.get(timeout=120)
            command.send_signal(signal.SIGINT)
            assert command.wait(60) == 130

    with serve(Reports()) as url:
        (tmp_path / "site/index.html").write_text(COUNTING.replace("REPORT", url))
        with demo() as (port, visits), demo() as (other_port, other_visits):
            assert (visits, other_visits) == (1, 1) and other_port != port
        with demo() as seen:
            assert seen == (port, 2)
        with socket.create_server(("127.0.0.1", port)), demo() as seen:
            assert seen == (other_port, 3)
