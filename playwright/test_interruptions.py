"""However a command ends, it says why, and leaves no browser behind."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from support.tiny_files import counting_to_five

SCRIPTS = {"busy": "while True: pass", "waiting": "await __import__('asyncio').Event().wait()"}


def kill_tab(command, children):
    for child in children:
        if "--type=renderer" in " ".join(child.cmdline()):
            child.kill()


ENDINGS = {
    "Ctrl-C": (lambda command, _: os.killpg(command.pid, signal.SIGINT), 130, ""),
    "SIGINT": (lambda command, _: command.send_signal(signal.SIGINT), 130, ""),
    "SIGKILL": (lambda command, _: command.kill(), -signal.SIGKILL, ""),
    "a crashed tab": (kill_tab, 1, "litewebnn: error: the browser failed: Target crashed"),
}


@pytest.mark.parametrize(("ending", "script"), [*((name, "busy") for name in ENDINGS), ("Ctrl-C", "waiting")])
def test_exec(webnn_executable, tmp_path, ending, script):
    (tmp_path / "script.py").write_text(f"print('started', flush=True)\n{SCRIPTS[script]}")
    end, status, message = ENDINGS[ending]
    with subprocess.Popen(
        [sys.executable, "-m", "litewebnn", "exec", tmp_path / "script.py"],
        env=os.environ | {"LITEWEBNN_BROWSER": webnn_executable},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as command:
        assert command.stdout.readline() == "started\n"
        children = psutil.Process(command.pid).children(recursive=True)
        end(command, children)
        try:
            _, errors = command.communicate(timeout=60)
        finally:
            command.kill()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert len(children) > 3 and [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert command.returncode == status and (ending == "SIGKILL" or errors.strip() == message)


def test_compare_while_litert_never_ends(tmp_path):
    (tmp_path / "loop.tflite").write_bytes(counting_to_five().bytes())
    np.save(tmp_path / "x.npy", np.float32([-np.inf]))
    line = [sys.executable, "-m", "litewebnn", "compare", "loop.tflite", "x.npy"]
    with subprocess.Popen(line, cwd=tmp_path) as command:
        try:
            while psutil.Process(command.pid).cpu_times().user < 3:  # all but the loop takes under 1 s
                assert command.poll() is None
                time.sleep(0.1)
            command.send_signal(signal.SIGINT)
            assert command.wait(20) == -signal.SIGINT
        finally:
            command.kill()
