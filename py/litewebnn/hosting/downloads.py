"""Pinned packages, fetched once by the npm and pip clients, which know the user's own registries."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from litewebnn.errors import FileError
from litewebnn.files import write_bytes
from litewebnn.hosting import SetupError, extra
from litewebnn.terminal import notice

PYTHON = "3.14.2"
"""The version of Python in `PYODIDE`."""
_SECONDS_KEPT = 30 * 24 * 3600
"""How long the cache keeps a derived file that isn't used."""


def cache() -> Path:
    return Path(os.environ.get("LITEWEBNN_CACHE") or extra("platformdirs").user_cache_dir("litewebnn"))


def derived(recipe: str, source: bytes, make: Callable[[], bytes]) -> bytes:
    """The result of `make`, from the cache if it has been made before by this recipe from this source.

    A recipe whose result changes needs a new name.
    """
    path = cache() / "derived" / f"{recipe}-{hashlib.sha256(source).hexdigest()}"
    if (data := recall(path)) is None:
        data = make()
        with suppress(OSError, FileError):  # a cache that can't be written only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(path, data)
            prune(path.parent)
    return data


def recall(path: Path) -> bytes | None:
    """A derived file of the cache, if it is there. Its date then says that it is in use."""
    with suppress(OSError):
        os.utime(path)
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def prune(folder: Path) -> None:
    """Delete the derived files in a folder that nothing has recalled for a month."""
    for path in folder.iterdir():
        with suppress(OSError):  # another command has deleted it, or has it open
            if time.time() - path.stat().st_mtime > _SECONDS_KEPT:
                path.unlink()


def _pip() -> list[str]:
    """The command for pip. The environments that uv and pipx make have none of their own."""
    if find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    # Python carries it as a wheel, which runs as it is. Linux distributions keep that in a folder of their own.
    for folder in (
        sysconfig.get_config_var("WHEEL_PKG_DIR"),
        f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled",
    ):
        for wheel in Path(folder).glob("pip-*.whl") if folder else ():
            return [sys.executable, str(wheel / "pip")]
    for program, *args in ["pip3"], ["pip"], ["uv", "tool", "run", "pip"]:
        if path := shutil.which(program):
            return [path, *args]
    raise SetupError("pip is needed once, to fetch NumPy for the browser: install it, or put uv on PATH")


def pip_download(requirement: str, platforms: Iterable[str], folder: Path) -> list[str]:
    """The command that fetches one wheel for the browser's Python. It builds nothing, so none of its code runs."""
    options = ["--no-deps", "--only-binary=:all:", "--implementation=cp", f"--python-version={PYTHON}"]
    options += [f"--platform={platform}" for platform in platforms]
    return [*_pip(), "download", "--disable-pip-version-check", *options, "--dest", str(folder), requirement]


def failure_of(command: Sequence[str], folder: str | Path | None = None) -> str | None:
    """Run a program, in `folder` if that is given. If it fails, give what it said."""
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
    )
    return (done.stderr.strip() or f"its status was {done.returncode}") if done.returncode else None


class Pin(NamedTuple):
    """One file of a registry. `integrity` is its hash as npm writes it: an algorithm, a dash, and base64."""

    client: Literal["npm", "pip"]
    name: str
    version: str
    file: str
    integrity: str

    def read(self) -> bytes:
        return self.path().read_bytes()

    def path(self) -> Path:
        """The file in the cache. It is checked every time, and appears there only when whole."""
        path = cache() / self.file
        if not (path.exists() and self._matches(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                self._download(Path(folder)).replace(path)
        return path

    def unpack(self, names: Iterable[str]) -> dict[str, bytes]:
        """Some files of an npm package."""
        wanted = {f"package/{name}": name for name in names}
        with tarfile.open(self.path()) as archive:
            return {
                wanted[m.name]: file.read()
                for m in archive
                if m.name in wanted and (file := archive.extractfile(m))
            }

    def _download(self, folder: Path) -> Path:
        if self.client == "pip":
            platform = Path(self.file).stem.rpartition("-")[2]
            command = pip_download(f"{self.name}=={self.version}", [platform], folder)
        elif npm := shutil.which("npm"):
            command = [npm, "pack", "--ignore-scripts", "--pack-destination", str(folder)]
            command += [f"{self.name}@{self.version}"]
        else:
            raise SetupError(
                f"npm is needed once, to fetch {self.name}, but it is not on PATH: install Node.js"
            )
        notice(f"fetching {self.name} {self.version} with {self.client}")
        if said := failure_of(command):
            raise SetupError(f"{self.client} couldn't fetch {self.name} {self.version}:\n{said}")
        path = folder / self.file
        if not (path.exists() and self._matches(path)):
            raise SetupError(
                f"{self.client} fetched {self.name} {self.version}, but its hash is not the pinned one"
            )
        return path

    def _matches(self, path: Path) -> bool:
        algorithm, _, digest = self.integrity.partition("-")
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).digest() == base64.b64decode(digest)


PYODIDE = Pin(
    "npm",
    "pyodide",
    "314.0.8",
    "pyodide-314.0.8.tgz",
    "sha512-74Wq1kXOC+CCEzAfxuRAO701nAcCMLjf8NrwvWpu8S41dVMXwXmLQ05dYB+F4e46AdnGo0oq7YHSVUpHsoarLQ==",
)
NUMPY = Pin(
    "pip",
    "numpy",
    "2.6.0",
    "numpy-2.6.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl",
    "sha256-JdLUg6HxXeY+pKhA8roJlbz251KlE5TWfTRgYyAip/w=",
)
FLATBUFFERS = Pin(
    "pip",
    "flatbuffers",
    "26.12.11",
    "flatbuffers-26.12.11-py3-none-any.whl",
    "sha256-1m++8zASvLiV7tglT5HO2MPV707WAZrj/pYZXt1T5rM=",
)
ESBUILD = Pin(
    "npm",
    "esbuild-wasm",
    "0.28.2",
    "esbuild-wasm-0.28.2.tgz",
    "sha512-GccVwhv3mmOUVQHCQm2Ox/rby8n/EqUwvZxE6Pjfikrq/lWw9g9WX/u9EykWnpot3Ko6j426DgQdea2xWKIAQA==",
)
FACE_DETECTION = Pin(
    "npm",
    "@mediapipe/face_detection",
    "0.4.1657300184",
    "mediapipe-face_detection-0.4.1657300184.tgz",
    "sha512-k5aYtTf7av7GwD3C9T4LJB/okHK/uJwFQSOmJ9OHZMlwg7SdYVMolRgDlA962OU7fIBKsrOA7f7BzD2gpzcAKw==",
)
HANDS = Pin(
    "npm",
    "@mediapipe/hands",
    "0.4.1675469240",
    "mediapipe-hands-0.4.1675469240.tgz",
    "sha512-GxoZvL1mmhJxFxjuyj7vnC++JIuInGznHBin5c7ZSq/RbcnGyfEcJrkM/bMu5K1Mz/2Ko+vEX6/+wewmEHPrHg==",
)
OBJECTRON = Pin(
    "npm",
    "@mediapipe/objectron",
    "0.4.1675468480",
    "mediapipe-objectron-0.4.1675468480.tgz",
    "sha512-IoWuW0ojc9GaSW6UoDCIXgwjLSqTEcR5w8NYuGH+R5+q+nKzS7KOIGfY/eyx4DttReumb398W6+PpW0DQ2Rs/w==",
)
SELFIE_SEGMENTATION = Pin(
    "npm",
    "@mediapipe/selfie_segmentation",
    "0.1.1675465747",
    "mediapipe-selfie_segmentation-0.1.1675465747.tgz",
    "sha512-IxYxNhwE5VwOm52L1yoFWYLP7q9Pd+NJjzOC5tlepfvEGaY3o9hslhUrx9BgseqdfZtKSDtd/4NfCSMjNzQalA==",
)
DAGRE = Pin(
    "npm",
    "@dagrejs/dagre",
    "3.1.5",
    "dagrejs-dagre-3.1.5.tgz",
    "sha512-KPbJ8C3/hnevW2itK2B9+xXd8lL6Z6zYqQiMWQ1syhSPSpjP//JOAGPz+jK2aJpfdc6JFAF8gAXIZEohacVJrw==",
)
TOKENIZERS = Pin(
    "npm",
    "@huggingface/tokenizers",
    "0.2.0",
    "huggingface-tokenizers-0.2.0.tgz",
    "sha512-LidMHe1FpcSYH4vcSjXooda34pC0M8m1gmDOv7SQi6Iv+ib1zX7J3sHBCC9/3FPCkn2k1b55FneVqMRxrr99pg==",
)
JINJA = Pin(
    "npm",
    "@huggingface/jinja",
    "0.5.13",
    "huggingface-jinja-0.5.13.tgz",
    "sha512-jM17MqFily1iyT/1LD3r5w8/CZiyapVB0+7vOw48PfVtzyKsXStmHE4jVTyDAD05Tqv3un1xrS9ILUU1ugQAYQ==",
)
