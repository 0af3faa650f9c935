"""Makes the wheel that a page loads from the installed package, so that no build tool is needed."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from litewebnn.hosting import bundle
from litewebnn.hosting.downloads import derived
from litewebnn.version import __version__

PACKAGE = Path(__file__).parents[1]
NAME = f"litewebnn-{__version__}-py3-none-any.whl"
_NOT_IN_A_PAGE = (
    *("cli/", "hosting/", "web/", "terminal.py", "tasks/exporting.py", "__main__.py", "testing.py"),
    "tasks/generation/exporting.py",
    *(f"export/{name}.py" for name in "orders package routes sources typings weights writer".split()),
    *("backends/webnn/chromium_limits.json", "backends/webnn/portable_limits.json"),
)


def _carried(name: str) -> Path:
    """The path of a file that lies in the package once it is installed, and beside it in a checkout."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parents[1] / name


def _read(path: Path) -> bytes:
    """A file's bytes, with the line ends that we wrote, which Git and editors on Windows change."""
    data = path.read_bytes()
    return data if b"\0" in data else data.replace(b"\r\n", b"\n")


def notices() -> bytes:
    return b"\n".join(_read(_carried(name)) for name in ("LICENSE", "NOTICE"))


def assets(folder: str) -> dict[str, bytes]:
    """The files of `webnn_bridge` or `web`. Once installed, Python scripts there end in `.py.txt`."""
    root = _carried(folder)
    paths = (path for path in sorted(root.rglob("*")) if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(root).as_posix().replace(".py.txt", ".py"): _read(path) for path in paths}


def build() -> bytes:
    """The package without its command line. The same sources always give the same bytes."""
    files = {bundle.PATH: bundle.build(assets("webnn_bridge"))}
    for path in sorted(PACKAGE.rglob("*")):
        name = path.relative_to(PACKAGE).as_posix()
        if path.suffix in (".py", ".pyi", ".json", ".wasm", ".wgsl") and not name.startswith(_NOT_IN_A_PAGE):
            files[f"litewebnn/{name}"] = _read(path)
    return pack("litewebnn", __version__, files, ["numpy", "flatbuffers"])


def pack(package: str, version: str, contents: Mapping[str, bytes], needs: Sequence[str] = ()) -> bytes:
    """A pure wheel."""
    files, info = dict(contents), f"{package}-{version}.dist-info"
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: litewebnn\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {name}\n" for name in needs)
    ).encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    return derived("wheel", files[f"{info}/RECORD"], lambda: _zipped(files))


def _zipped(files: Mapping[str, bytes]) -> bytes:
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for entry, data in files.items():
            archive.writestr(zipfile.ZipInfo(entry), data, zipfile.ZIP_DEFLATED)
    return wheel.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
