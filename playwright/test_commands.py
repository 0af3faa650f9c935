"""The commands that start a browser, as a user runs them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
import zipfile

import numpy as np
import psutil
import pytest
from PIL import Image

import litewebnn as lw
from litewebnn.hosting import notebooks, packages, site
from litewebnn.hosting.downloads import FACE_DETECTION
from litewebnn.hosting.server import Folder
from support.chat_files import END, START, litertlm, tiny
from support.installed import installed
from support.oracle import FLOAT_MODEL, LiteRt, assert_close
from support.shared import ROOT, shared
from support.tiny_files import counting_to_five
from support.tiny_wheels import write_wheel
from support.visiting import visit

MODEL = "face_detection_short_range.tflite"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my modèls"
    folder.mkdir()
    (folder / MODEL).write_bytes(FACE_DETECTION.unpack([MODEL])[MODEL])
    shutil.copy(ROOT / "web/common/astronaut.jpg", folder)
    return folder


@pytest.fixture
def command(webnn_executable, folder):
    def run(*args, **variables):
        environment = os.environ | {"LITEWEBNN_BROWSER": webnn_executable} | variables
        line = [sys.executable, "-m", "litewebnn", *map(str, args)]
        return subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)

    return run


def check_run(command, folder, **how):
    done = command(
        "run", MODEL, "astronaut.jpg", "--range", -1, 1, "--backend=webnn", "--json", "--out=y.npz", **how
    )
    assert done.returncode == 0, done.stderr
    picture = Image.open(folder / "astronaut.jpg").resize((128, 128), Image.Resampling.BILINEAR)
    expected = LiteRt((folder / MODEL).read_bytes()).run([np.asarray(picture, np.float32)[None] / 127.5 - 1])
    printed = json.loads(done.stdout)
    assert_close([*np.load(folder / "y.npz").values()], expected, FLOAT_MODEL)
    assert_close(
        [np.array(y["data"], y["dtype"]) for y in printed["outputs"].values()], expected, FLOAT_MODEL
    )
    assert [face["label"] for face in printed["answer"]["found"]] == ["face"]
    assert printed["report"]["nodes"]["webnn"] > printed["report"]["nodes"]["numpy"] == 0


def test_run_needs_neither_npm_nor_pip_once_the_cache_is_full(browser, python, command, folder):
    check_run(
        command, folder, PIP_NO_INDEX="1", npm_config_offline="true", npm_config_cache=str(folder / "empty")
    )


async def test_bench(cli, folder):
    header, *rows = [line.split() for line in (await cli("bench", folder / MODEL, "--runs", 5)).splitlines()]
    assert header == ["backend", "compile", "median", "p95", "runs"]
    assert [row[0] for row in rows] == ["webnn", "numpy"]
    assert all(0 < float(row[3]) <= float(row[5]) for row in rows)


def test_exec(command, folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/old.bin").write_bytes(data := os.urandom(2_500_000))
    (tmp_path / "elsewhere/back").symlink_to(folder)
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "data").mkdir()
    (folder / "data/a #1.txt").write_text("héllo", "utf-8")
    (folder / "helper.py").write_text("ANSWER = 42")
    (folder / "main.py").write_text(
        "import sys, pathlib, helper, litewebnn as lw\n"
        f"session = await lw.load('{MODEL}').compile('webnn')\n"
        "note = pathlib.Path('data/a #1.txt')\n"
        "print(sys.platform, __name__, sys.argv, note.read_text(), helper.ANSWER, session.report.nodes['numpy'])\n"
        "note.unlink()\n"
        "import os, shutil; os.mkdir('é'); shutil.copy('linked/old.bin', 'é/new.bin')\n"
        "print('no newline', end='')\n"
        "print('careful', file=sys.stderr)\n"
        "sys.exit(7)\n",
        "utf-8",
    )
    done = command("exec", "--mount", ".", "--out", "kept", "main.py", "--mount", "b c")
    assert done.stdout == "emscripten __main__ ['main.py', '--mount', 'b c'] héllo 42 0\nno newline"
    assert (done.stderr, done.returncode) == ("careful\n", 7)
    assert (folder / "data/a #1.txt").exists()
    assert {path.name: path.read_bytes() for path in (folder / "kept").rglob("*.*")} == {"new.bin": data}


def test_exec_with_packages(command, folder):
    """Pydantic's core is a WASM wheel."""
    (folder / "main.py").write_text(
        "import json, pydantic, packaging.markers\n"
        "print(json.dumps([pydantic.TypeAdapter(int).validate_python('7'), packaging.markers.default_environment()]))"
    )
    done = command("exec", "--with", "pydantic>=2.14,<2.15", "--with", "packaging", "main.py")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [7, packages.MARKERS]


async def test_a_site_with_packages_that_need_each_other(browser, command, folder):
    first = write_wheel(
        folder, "First", "1.0", "second", source="import inspect, second\ndef f(): return second.N"
    )
    second = write_wheel(folder, "second", "1.0", "first", source="N = 42")
    assert command("site", "public", "--with", first.name, "--with", second).returncode == 0
    script = "import first\nanswer = lambda: [first.f(), first.inspect.getsource(first.f)]"
    files = dict(Folder(folder / "public")) | {"index.html": b"<!doctype html>", "app.py": script.encode()}
    async with visit(browser, files) as page:
        assert await page.evaluate("""async () => {
            const { PythonWorker } = await import("./webnn_bridge/client.js");
            return (await PythonWorker.start("app.py")).call("answer");
        }""") == [42, "def f(): return second.N\n"]


def test_exec_shows_only_the_scripts_own_traceback(command, folder):
    (folder / "bad.py").write_text("print('before')\n1 / 0\n")
    done = command("exec", "bad.py")
    assert (done.stdout, done.returncode) == ("before\n", 1)
    assert done.stderr.splitlines()[1:3] == ['  File "bad.py", line 2, in <module>', "    1 / 0"]
    assert done.stderr.endswith("ZeroDivisionError: division by zero\n")


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [("import os; os._exit(3)", 3, ""), ("def f(n): return [*map(f, [n + 1])]\nf(0)", 1, "Error")],
)
def test_exec_ends_when_python_dies(command, folder, script, status, message):
    (folder / "fatal.py").write_text(script)
    done = command("exec", "--timeout", 60, "fatal.py")
    assert done.returncode == status
    assert message in done.stderr and "was stopped" not in done.stderr


@pytest.mark.parametrize("endless", ["while True: pass", "await __import__('asyncio').Event().wait()"])
def test_exec_stops_a_script_when_asked_and_keeps_its_files(command, folder, endless):
    (folder / "spin.py").write_text(f"open('a', 'w').write('b'); print('spinning', flush=True)\n{endless}\n")
    done = command("exec", "--timeout", 1, "--out", "kept", "spin.py")
    assert (done.stdout, done.returncode, (folder / "kept/a").read_text()) == ("spinning\n", 1, "b")
    assert done.stderr == "litewebnn: error: the script was stopped after 1 seconds\n"


@pytest.mark.parametrize("options", [[], ["--no-isolation"]])
def test_demo_serves_until_interrupted(options):
    line = [sys.executable, "-m", "litewebnn", "demo", "--no-open", *options]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            assert b"Find faces" in page.read()
            assert ("Cross-Origin-Embedder-Policy" in page.headers) == (not options)
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 130


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*-py3-none-any.whl"))


def test_the_wheel_has_all_that_the_commands_need(command, folder, tmp_path, wheel):
    """The README's example installs from a clone into a new environment, and so tests the list of dependencies."""
    shutil.unpack_archive(wheel, site_packages := tmp_path / "site-packages", "zip")
    how = {"PYTHONPATH": str(site_packages)}
    where = [sys.executable, "-c", "import litewebnn; print(litewebnn.__file__)"]
    assert subprocess.check_output(where, env=os.environ | how, text=True).startswith(str(site_packages))
    check_run(command, folder, **how)
    assert command("site", "--demo", "public", **how).returncode == 0
    assert (folder / "public/faces/faces.py").read_bytes() == (ROOT / "web/faces/faces.py").read_bytes()


@pytest.mark.parametrize(("against", "side"), [("litert", "LiteRT"), ("numpy", "NumPy")])
async def test_compare(cli, folder, against, side):
    said = await cli(
        "compare", folder / MODEL, folder / "astronaut.jpg", "--range", -1, 1, f"--against={against}"
    )
    assert said.startswith(f"WebNN and {side} agree on all")


async def test_compare_sets_a_small_loop_on_webnn_beside_the_fallback(cli):
    said = await cli("compare", shared("field/cases/while_recompile.tflite"), "--against=numpy")
    assert said.startswith("WebNN and NumPy agree on all")


async def test_compare_a_signature(cli):
    model = shared("field/models/tiny_llm_int8.tflite")
    said = await cli("compare", model, "--signature=decode", "--device=cpu", "--backend=webnn,numpy")
    assert said.startswith("WebNN and LiteRT agree on all")


def test_compare_can_be_interrupted_while_litert_never_ends(tmp_path):
    (tmp_path / "loop.tflite").write_bytes(counting_to_five().bytes())
    np.save(tmp_path / "x.npy", np.float32([-np.inf]))
    line = [sys.executable, "-m", "litewebnn", "compare", "loop.tflite", "x.npy"]
    with subprocess.Popen(line, cwd=tmp_path) as command:
        try:
            process = psutil.Process(command.pid)
            while not any("ai_edge_litert" in part.path for part in process.memory_maps()):
                assert command.poll() is None
                time.sleep(0.1)
            # By three times the work that it took to get there, LiteRT is in its loop on any machine.
            until = 3 * process.cpu_times().user
            while process.cpu_times().user < until:
                assert command.poll() is None
                time.sleep(0.1)
            command.send_signal(signal.SIGINT)
            assert command.wait(20) == -signal.SIGINT
        finally:
            command.kill()


async def test_compare_a_traced_model_with_checked_ids(python):
    async def compared():
        return repr(await lw.compare(lw.trace(lw.nn.Embedding(5, 3), [[0, 1]]), [[4, 2]]))

    assert (await python(compared)).startswith("WebNN and NumPy agree")


@pytest.mark.parametrize(
    ("name", "signature"),
    [("cases/long_unroll", None), ("models/captcha_ocr_dr", None), ("models/tiny_llm_int8", "decode")],
)
async def test_inspect_foretells_the_browsers_report(python, cli, name, signature):
    async def placed(data, signature):
        return (await lw.load(data).compile(signature=signature)).report.nodes

    path = shared(f"field/{name}.tflite")
    nodes = await python(placed, path.read_bytes(), signature)
    said = await cli("inspect", path, *(["--signature", signature] if signature else []))
    assert f" {nodes['webnn']} nodes would run on WebNN, and {nodes['numpy']} would fall back" in said


def test_doctor(command, browser_that_refuses):
    said = command("doctor").stdout
    assert re.search(r"WebNN cpu +works: 9\d of 95 operators.*nhwc", said) and re.search(
        "isolated +yes", said
    )
    assert re.search(r"WebGPU +.+: (software|hardware).*tensors up to \d+ MiB", said)
    refused = command("doctor", LITEWEBNN_BROWSER="/usr/bin/chromium").stdout
    assert "refused (NotSupportedError" in refused and "No browser here has a working WebNN" in refused


MICROPIP = """async wheel => {
    const python = await (await import("./pyodide/pyodide.mjs")).loadPyodide({ packages: ["micropip"] });
    python.globals.set("wheel", new URL(wheel, location).href);
    return python.runPythonAsync(`
        import micropip
        await micropip.install(wheel)
        import litewebnn as lw
        b = lw.GraphBuilder()
        model = b.build({"y": b.input("x", [1, 2]) @ b.constant([[1.0], [2.0]])})
        sessions = [await model.compile(backend) for backend in ("webnn", "numpy")]
        ran = [((await s.run([[3, 4]]))["y"].item(), (await s.profile([[3, 4]]))[0].backend) for s in sessions]
        from pyodide.http import pyfetch
        chat = await lw.tasks.load(await (await pyfetch("chat.litertlm")).bytes())
        await chat("Hi", max_tokens=0)
        str([ran, chat.latest.prompt])`);
}"""


def py_compiled(wheel, folder):
    subprocess.run([installed("pyodide"), "py-compile", "--silent", shutil.copy(wheel, folder)], check=True)
    (path,) = folder.glob("*.whl")
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    assert "litewebnn/model.pyc" in names and not any(name.endswith(".py") for name in names)
    return path


@pytest.mark.parametrize("form", ["as built", "after pyodide py-compile"])
async def test_micropip_installs_the_wheel(browser, wheel, tmp_path, form):
    """Into a Pyodide that has nothing of ours, and finds the dependencies in its own list of packages."""
    wheel = wheel if form == "as built" else py_compiled(wheel, tmp_path)
    files = site.runtime(bytecode=False, more=notebooks.wheels())
    lock = json.loads(files["pyodide/pyodide-lock.json"])
    for ours in "litewebnn", "litewebnn-text":
        del files[f"pyodide/{lock['packages'].pop(ours)['file_name']}"]
    files |= {
        "pyodide/pyodide-lock.json": json.dumps(lock).encode(),
        wheel.name: wheel,
        "chat.litertlm": litertlm(tiny()),
        "index.html": b"<!doctype html>",
    }
    async with visit(browser, files) as page:
        said = await page.evaluate(MICROPIP, wheel.name)
    assert said == str([[(11.0, "webnn"), (11.0, "simd")], [START, *b"u:Hi", END, *b"a:"]])
