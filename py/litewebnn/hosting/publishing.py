"""Writes files into a folder that its owner also uses. A manifest there lists those that are ours."""

import hashlib
import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from litewebnn.errors import FileError
from litewebnn.files import drafted, write_bytes

_MANIFEST = ".litewebnn-site.json"
_STAGE = ".litewebnn-stage"
"""The folder where new files wait until all are whole, and old ones until all the new are in place."""


def write(files: Mapping[str, bytes], folder: Path) -> None:
    """Write `files` into `folder`: all of them, or if that is interrupted, none. The last is put in place last.

    Only files that an earlier call wrote, and nobody has changed, give way. Those of the same parts as `files`
    go even if nothing takes their names.
    """
    listed = _listed(folder)
    ours = {name: digest for name, digest in listed if digest in _digests(folder / name)}
    parts = {*map(_part, files)}
    stale = [name for name in ours if name not in files and _part(name) in parts]
    new = {name: sha256(data) for name, data in files.items()}
    new = {name: digest for name, digest in new.items() if digest not in _digests(folder / name)}
    for name in new:
        if name not in ours:
            check_is_free(folder / name)

    folder.mkdir(parents=True, exist_ok=True)
    for path in _drafts(folder, {_MANIFEST, *files, *dict(listed)}):
        path.unlink()
    # A killed call leaves old files or new ones, and the next must know both for its own.
    _record(folder, files=ours, pending=new)
    replaced = [name for name in reversed(new) if name in ours]
    _exchange(folder, [*replaced, *stale], {name: files[name] for name in new})
    _record(folder, files={name: digest for name, digest in (ours | new).items() if name not in stale})
    for name in stale:
        with suppress(OSError):  # it still has files
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def check_is_free(path: Path) -> None:
    if path.is_symlink() or path.exists() or any(parent.is_file() for parent in path.parents):
        raise FileError(
            f"{path} is in the way, and is not as litewebnn wrote it: move it, or use another folder"
        )


def is_ours(folder: Path, name: str) -> bool:
    found = _digests(folder / name)
    return any(listed == name and digest in found for listed, digest in _listed(folder))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _part(name: str) -> str:
    """The part of a site that a file is replaced with: its top folder, or an export. A site may have several parts."""
    top = name.partition("/")[0]
    return "an export" if top.startswith("model.") else top


def _exchange(folder: Path, old: Sequence[str], new: Mapping[str, bytes]) -> None:
    """All the `old` leave before any `new` comes, so that not even a killed process leaves a mixture."""
    stage = folder / _STAGE
    leaving = [(folder / name, stage / f"old{i}") for i, name in enumerate(old)]
    coming = [(stage / f"new{i}", folder / name) for i, name in enumerate(new)]
    shutil.rmtree(stage, ignore_errors=True)
    try:
        stage.mkdir()
        for (draft, path), data in zip(coming, new.values()):
            try:
                write_bytes(draft, data)
            except FileError as error:
                raise FileError(str(error).replace(str(draft), str(path))) from error.__cause__
        _move_all_or_none([*leaving, *coming])
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _move_all_or_none(moves: Sequence[tuple[Path, Path]]) -> None:
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                shutil.move(target, source)
        raise


def _listed(folder: Path) -> list[tuple[str, str]]:
    """The manifest's names, each with a hash that its file may have."""
    manifest = folder / _MANIFEST
    try:
        record = json.loads(manifest.read_bytes()) if manifest.exists() else {"files": {}}
        listed = [*record["files"].items(), *record.get("pending", {}).items()]
        if any(Path(name).anchor or ".." in Path(name).parts for name, _ in listed):
            raise ValueError
    except (ValueError, TypeError, KeyError, AttributeError):
        raise FileError(f"{manifest} is damaged: delete it, and try again") from None
    return listed


def _record(folder: Path, **lists: Mapping[str, str]) -> None:
    write_bytes(folder / _MANIFEST, json.dumps({"version": 1, **lists}, indent=1).encode())


def _digests(path: Path) -> list[str]:
    """The hashes of a plain file: as it is, and as it was if Git has changed its line ends."""
    if path.is_symlink() or not path.is_file():
        return []
    data = path.read_bytes()
    return [sha256(data)] if b"\0" in data else [sha256(data), sha256(data.replace(b"\r\n", b"\n"))]


def _drafts(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """The unfinished copies of these files that killed processes have left."""
    for parent in {(folder / name).parent for name in names}:
        for path in parent.glob("*.part"):
            if drafted(path.relative_to(folder).as_posix()) in names:
                yield path
