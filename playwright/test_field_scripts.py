"""The scripts that showed wrong answers and other faults in use. `python dev.py field` runs the slow ones too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.shared import ROOT, listed, shared


def scripts(folder):
    return listed(lambda: (path.name for path in shared(f"field/{folder}").glob("*.py")))


def pytest_generate_tests(metafunc):
    """Each fault has quicker tests of its own, for its whole kind."""
    if "fault" in metafunc.fixturenames:
        is_long = metafunc.config.getoption("long")
        metafunc.parametrize("fault", scripts("faults") if is_long else ["hybrid_llm.py"])


@pytest.fixture(scope="module")
async def page(python):
    await python.page.mount(shared("field/tasks"))
    return python.page


@pytest.mark.parametrize("name", scripts("tasks"))
async def test_a_task_is_right_or_asks(page, name):
    source = shared(f"field/tasks/{name}").read_bytes()
    restored = b"\n__import__('warnings').resetwarnings()"
    assert await page.run_script(source + restored, [name]) == 0


def test_a_fault_is_gone(fault, webnn_executable, tmp_path):
    """A script's first word says what runs it."""
    script, programs = shared(f"field/faults/{fault}"), Path(sys.executable).parent
    (tmp_path / "yamnet.tflite").symlink_to(shared("models/yamnet.tflite"))
    in_a_page = ["-m", "litewebnn", "exec", "--mount", tmp_path, "--out", tmp_path / "out"]
    runner = [] if script.read_text("utf-8").startswith('"""python') else in_a_page
    variables = {"LITEWEBNN_BROWSER": webnn_executable, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([sys.executable, *runner, script], cwd=ROOT, env=os.environ | variables, check=True)
