"""Finds the wheels of a user's packages, and of what they need.

pip chooses and fetches each wheel. But it would read their requirements for this machine and not for the browser,
so those are followed here.

uv can resolve for the browser, but it ignores pip's settings, so it would look for a private package on the public
index. It also has no command to download wheels, refuses those tagged `emscripten_5_0_3_wasm32`, and silently turns
to very old versions. pyodide-lock resolves by running uv.
"""

import io
import json
import re
import shutil
import tempfile
import zipfile
from collections import defaultdict, deque
from collections.abc import Sequence
from email import message_from_bytes
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from litewebnn.errors import ArgumentError
from litewebnn.files import read_bytes, write_bytes
from litewebnn.hosting import SetupError, extra, wheel
from litewebnn.hosting.downloads import FLATBUFFERS, NUMPY, PYTHON, Pin, cache, failure_of, pip_download
from litewebnn.hosting.publishing import sha256
from litewebnn.terminal import notice

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_PLATFORMS = ("pyemscripten_2026_0_wasm32", "pyodide_2026_0_wasm32", "emscripten_5_0_3_wasm32")
_ALWAYS_LOADED = ("numpy", "flatbuffers", "litewebnn")
MARKERS = {
    "implementation_name": "cpython",
    "implementation_version": PYTHON,
    "os_name": "posix",
    "platform_machine": "wasm32",
    "platform_python_implementation": "CPython",
    "platform_release": "5.0.3",
    "platform_system": "Emscripten",
    "platform_version": "#1",
    "python_full_version": PYTHON,
    "python_version": PYTHON.rpartition(".")[0],
    "sys_platform": "emscripten",
}


class _Need(NamedTuple):
    requirement: "Requirement"
    of: str
    """The package that has this requirement, or "--with"."""

    def __str__(self) -> str:
        return f"{self.of} asks for {self.requirement.name}{self.requirement.specifier}"


class _Wheel(NamedTuple):
    file: str
    data: bytes

    @property
    def version(self) -> str:
        return self.file.split("-")[1]

    def __str__(self) -> str:
        return f"{name_of(self.file)} {self.version}"

    def meets(self, need: _Need) -> bool:
        return need.requirement.specifier.contains(self.version, prereleases=True)

    def needs(self, wanted: str) -> list[_Need]:
        """The wheel's requirements in the browser with one of its extras, or with "" for none."""
        try:
            with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
                (path,) = (n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n))
                metadata = message_from_bytes(archive.read(path))
            listed = map(extra("packaging.requirements").Requirement, metadata.get_all("Requires-Dist", []))
            needs = [_Need(each, str(self)) for each in listed if _applies(each, wanted)]
        except (zipfile.BadZipFile, ValueError) as error:
            raise SetupError(f"can't read what {self.file} needs: {error}") from None
        if wanted and wanted not in map(_normal, metadata.get_all("Provides-Extra", [])):
            notice(f"{self} has no extra {wanted}")
        return needs


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def name_of(file: str) -> str:
    """The package that a wheel has, as Pyodide spells it."""
    return _normal(file.split("-")[0])


def resolve(requests: Sequence[str], more: Sequence[Pin] = ()) -> dict[str, bytes]:
    """The wheels to load with ours, by file name. Our own three and any `more` keep their versions."""
    if not requests:
        return {}
    roots = [_Need(each, "--with") for each in map(_requirement, requests) if _applies(each, "")]
    ours = [_Wheel(pin.file, pin.read()) for pin in (NUMPY, FLATBUFFERS, *more)]
    fixed = {name_of(each.file): each for each in [*ours, _Wheel(wheel.NAME, wheel.build())]}
    chosen = _closure(roots, fixed)
    return {each.file: each.data for name, each in sorted(chosen.items()) if name not in _ALWAYS_LOADED}


def in_site(folder: Path) -> dict[str, bytes]:
    """The wheels that were added to a site, for whatever rewrites its runtime."""
    try:
        listed = json.loads((folder / "pyodide/pyodide-lock.json").read_bytes())["packages"]
        names = (name for name in listed["litewebnn"]["depends"] if name not in _ALWAYS_LOADED)
        files = (Path(listed[name]["file_name"]).name for name in names)
        return {file: (folder / "pyodide" / file).read_bytes() for file in files}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _requirement(text: str) -> "Requirement":
    module, line = extra("packaging.requirements"), text
    if "://" not in text and (local := re.fullmatch(r"(.+\.whl)(\[.*\])?", text)):
        path = Path(local[1]).resolve()
        line = f"{name_of(path.name)}{local[2] or ''} @ {path.as_uri()}"
    try:
        requirement: Requirement = module.Requirement(line)
    except module.InvalidRequirement:
        raise ArgumentError(f"--with takes NAME, NAME[EXTRA]>=VERSION or a .whl file, not {text!r}") from None
    return requirement


def _applies(requirement: "Requirement", wanted: str) -> bool:
    return not requirement.marker or requirement.marker.evaluate(MARKERS | {"extra": wanted})


def _closure(roots: Sequence[_Need], fixed: dict[str, _Wheel]) -> dict[str, _Wheel]:
    """The newest wheel of each package. Where a later need rules one out, the search takes another and starts again.

    The search never tries older versions of a package to get around what the newest needs: that tends to end, after
    many downloads, at one too old to be of use.
    """
    chosen, asked = dict(fixed), defaultdict[str, list[_Need]](list)
    for need in roots:
        asked[_normal(need.requirement.name)].append(need)
    queue, seen = deque(roots), set[tuple[str, str]]()
    while queue:
        need = queue.popleft()
        name = _normal(need.requirement.name)
        if need not in asked[name]:
            asked[name].append(need)
        if name in fixed and (need.requirement.url or not fixed[name].meets(need)):
            raise SetupError(f"{need}, but the page has {fixed[name]}, which can't be replaced")
        if name not in chosen:
            chosen[name] = _fetch(name, asked[name])
        elif not chosen[name].meets(need):
            chosen[name] = _fetch(name, asked[name])
            queue, seen = deque(roots), set()
            continue
        for wanted in ("", *sorted(map(_normal, need.requirement.extras))):
            if (name, wanted) not in seen:
                seen.add((name, wanted))
                queue += chosen[name].needs(wanted)
    return {name: chosen[name] for name, _ in seen}


def _fetch(name: str, needs: Sequence[_Need]) -> _Wheel:
    """The wheel that pip takes for all these needs. If pip fails, as it does offline, the last that it took."""
    why = ", and ".join(map(str, needs))
    url = next((need.requirement.url for need in needs if need.requirement.url), None)
    if url and not url.partition("#")[0].endswith(".whl"):
        raise SetupError(f"{why} from {url}, which is not a wheel")
    request = url or name + ",".join(
        sorted({str(each) for need in needs for each in need.requirement.specifier})
    )
    kept = cache() / "packages" / sha256(f"{request} {PYTHON} {_PLATFORMS}".encode())
    with tempfile.TemporaryDirectory() as folder:
        said = failure_of(pip_download(request, _PLATFORMS, Path(folder)))
        path = next((kept if said and not url else Path(folder)).glob("*.whl"), None)
        if not path or (said and url):
            raise SetupError(
                f"{why}, but pip found no such wheel that a browser can run. "
                f"It must be pure Python, or built for {_PLATFORMS[0]}. pip said:\n{said}"
            )
        found = _Wheel(path.name, read_bytes(path))
    if not all(map(found.meets, needs)):
        raise SetupError(f"{why}, but the wheel is of {found}")
    notice(f"adding {found}" + (" from the cache, since pip couldn't fetch it" if said else ""))
    if not (url or (kept / found.file).exists()):
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir(parents=True, exist_ok=True)
        write_bytes(kept / found.file, found.data)
    return found
