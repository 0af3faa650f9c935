"""Sets up what a task needs, in .venv and node_modules, and does it. It takes only Python and Node.js.

python dev.py demo        serve the demos
python dev.py test        run the tests: --quick the core ones, --all slow variants too; the rest goes to pytest
python dev.py lint        lint and type-check the Python and the JavaScript, and check the format of the C
python dev.py generate    write the generated files afresh
python dev.py bench       time litewebnn beside LiteRT.js
python dev.py fuzz        compare the backends on 5,000 random graphs, and on more cases of each operator and kernel
python dev.py mutate      try 100,000 damaged files
python dev.py exports     run all the shared models as exports
python dev.py webgpu      run all the shared models and vectors on WebGPU
python dev.py onnx        run all of ONNX's own cases, and real ONNX files, on each backend
python dev.py speech      hold the hub's Whisper to `transformers` on ten recordings
python dev.py docs        run the docs' commands on the hub's models, which converts two language models
python dev.py field       run all the scripts of faults that were found in use
python dev.py billion     run a language model with a billion 4-bit weights in a page, from Python and as an export
python dev.py soak        watch the memory over long runs
"""

import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python")

C_SOURCES = sorted(str(path) for path in (ROOT / "kernels").iterdir() if path.name != "records.h")
"""All but the generated file."""
CAMPAIGNS_OF_RANDOM_CASES = "(random_graphs or converters_in_page or test_simd) and not webgpu"
ONNX_TESTS = [f"playwright/test_onnx_{part}.py" for part in ("cases_in_page", "files", "makers")]
FILE_BY_FILE_IN_ORDER = "--dist=loadfile", "--no-loadscope-reorder"
TASKS = {
    "demo": [[PYTHON, "-m", "litewebnn", "demo"]],
    "test": [[PYTHON, "-m", "pytest", "--numprocesses=2", "--timeout=420", *FILE_BY_FILE_IN_ORDER]],
    "lint": [
        [PYTHON, "-m", "ruff", "check"],
        [PYTHON, "-m", "ruff", "format", "--check"],
        [PYTHON, "-m", "mypy"],
        [str(Path(PYTHON).with_name("lint-imports")), "--no-cache", "--no-logo"],
        [str(Path(PYTHON).with_name("clang-format")), "--dry-run", "--Werror", *C_SOURCES],
        ["npm", "run", "--silent", "lint"],
    ],
    "generate": [[PYTHON, "tools/generate.py"]],
    "bench": [[PYTHON, "tools/bench.py"]],
    "fuzz": [[PYTHON, "-m", "pytest", "-k", CAMPAIGNS_OF_RANDOM_CASES, "--graphs=5000", "--long"]],
    "mutate": [
        [PYTHON, "-m", "pytest", "-k", "test_mutations or damaged_files_that_load", "--mutations=100000"]
    ],
    "exports": [[PYTHON, "-m", "pytest", "playwright/test_exported_models.py", "--long"]],
    "webgpu": [[PYTHON, "-m", "pytest", "playwright/test_webgpu.py", "--long"]],
    "onnx": [[PYTHON, "-m", "pytest", *ONNX_TESTS, "--long"]],
    "speech": [[PYTHON, "-m", "pytest", "playwright/test_speech_makers.py", "--long"]],
    "docs": [[PYTHON, "-m", "pytest", "playwright/test_docs.py::test_shell", "--long"]],
    "field": [[PYTHON, "-m", "pytest", "playwright/test_field_scripts.py", "--long"]],
    "billion": [[PYTHON, "tools/billion.py"]],
    "soak": [[PYTHON, "-m", "pytest", "playwright/test_long_runs.py", "--long"]],
}


def run(command: Sequence[str]) -> None:
    program = shutil.which(command[0]) or sys.exit(f"{command[0]} is not on PATH: install Node.js")
    if status := subprocess.call([program, *command[1:]], cwd=ROOT):
        sys.exit(status)


def install(stamp: Path, wanted: str, command: Sequence[str]) -> None:
    """Run `command`, unless it has succeeded for the same `wanted` requirements."""
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        run(command)
        stamp.write_text(wanted, "utf-8")


def main(task: str = "", *args: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    if not Path(PYTHON).exists():
        venv.create(ENVIRONMENT)
    if subprocess.call([PYTHON, "-c", "import pip"], stderr=subprocess.DEVNULL):  # new, or made by uv
        run([PYTHON, "-m", "ensurepip"])
    extra = "browser" if task == "demo" else "dev"
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]"]
    built_from = [ROOT / "pyproject.toml", ROOT / "hatch_build.py", *sorted((ROOT / "kernels").iterdir())]
    install(ENVIRONMENT / f"{extra}.stamp", "".join(path.read_text("utf-8") for path in built_from), pip)
    if task in ("test", "lint", "bench"):
        install(
            ROOT / "node_modules/dev.stamp", (ROOT / "package-lock.json").read_text("utf-8"), ["npm", "ci"]
        )
    if task == "test":  # two processes use both cores, so a library's own threads would only spin
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    for command in TASKS[task]:
        run([*command, *args])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
