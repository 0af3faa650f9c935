"""Keeps on disk the files that a script writes in its page, as it writes them. `mirror.js` sends each change."""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Self

from litewebnn.errors import FileError
from litewebnn.files import drafted
from litewebnn.hosting.server import Action
from litewebnn.terminal import notice

_OUTSIDE = "_root"
"""The folder for files from outside the working folder, whose names start with a slash."""


class Mirror:
    """A file that is written anew replaces the last only when it is closed, so an interruption leaves that whole."""

    def __init__(self, folder: Path | None, script: str):
        """With no `folder`, the first file makes a new one, named after the `script`."""
        if folder and any(path.is_file() for path in (folder, *folder.parents)):
            raise FileError(f"can't write to {folder}: it is not a folder")
        self._folder, self._script = folder, script
        self._made: set[Path] = set()
        """The files and folders that weren't there before. No others are ever removed."""
        self._replaced: set[Path] = set()
        self._drafts: dict[Path, Path] = {}
        self._failure: FileError | None = None
        self._lock = threading.Lock()
        self.actions = {
            "write": self._action(self._write),
            "finish": self._action(self._finish),
            "move": self._action(self._move),
            "remove": self._action(self._remove),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with self._lock:
            for path, draft in self._drafts.items():
                notice(f"the script hadn't finished a new {path}, so what it had written is in {draft}")
            for path in [path for path in self._made if drafted(path.name)]:
                self._remove(b"", path)
        if self._failure and not kind:  # the script may have caught the error, or never seen it
            raise self._failure

    def finish_all(self) -> None:
        """The script has ended, so the files that it left open are as whole as they will get."""
        with self._lock:
            for path in () if self._failure else [*self._drafts]:
                self._finish(b"", path)

    def _action(self, change: Callable[..., bytes | None]) -> Action:
        def act(data: bytes, name: str, **details: str) -> bytes | None:
            with self._lock:
                try:
                    return change(data, self._path(name), **details)
                except (OSError, ValueError) as error:
                    cause = getattr(error, "strerror", None) or error
                    self._failure = FileError(f"can't keep the script's {name}: {cause}")
                    raise self._failure from error

        return act

    def _write(self, data: bytes, path: Path, start: str, size: str, anew: str = "") -> bytes | None:
        """Put `data` at `start` in a file of `size` bytes. The answer says whether it waits for `finish`."""
        if anew and path not in self._drafts:
            if path.is_symlink() or path.is_file():
                self._drafts[path] = _claim(path.with_name(f"{path.name}.unfinished"), _create)
            else:
                self._prepare(path)
                _create(path)
        with self._drafts.get(path, path).open("r+b") as file:
            file.seek(int(start))
            file.write(data)
            file.truncate(int(size))
        return b"draft" if path in self._drafts else None

    def _finish(self, _: bytes, path: Path) -> None:
        if path in self._drafts:
            self._replace(self._drafts[path], path)
            del self._drafts[path]

    def _move(self, _: bytes, path: Path, to: str) -> None:
        self._finish(b"", path)
        self._discard_draft(target := self._path(to))
        self._replace(path, target)
        self._remove(b"", path)

    def _remove(self, _: bytes, path: Path) -> None:
        self._discard_draft(path)
        if path in self._made:
            path.unlink(missing_ok=True)
            self._made.remove(path)
        with suppress(OSError):  # it still has files
            for parent in (parent for parent in path.parents if parent in self._made):
                parent.rmdir()
                self._made.remove(parent)

    def _discard_draft(self, path: Path) -> None:
        if draft := self._drafts.pop(path, None):
            draft.unlink()

    def _replace(self, source: Path, path: Path) -> None:
        with source.open("r+b") as file:
            os.fsync(file.fileno())
        self._prepare(path)
        source.replace(path)

    def _prepare(self, path: Path) -> None:
        """Note what a file at `path` adds, or say what it replaces."""
        if path.is_file() and path not in self._made and path not in self._replaced:
            self._replaced.add(path)
            notice(f"replacing {path}")
        self._made.update(new for new in (path, *path.parents) if not os.path.lexists(new))
        path.parent.mkdir(parents=True, exist_ok=True)

    def _path(self, name: str) -> Path:
        relative = Path(_OUTSIDE + name if name.startswith("/") else name)
        if relative.anchor or ".." in relative.parts:
            raise ValueError("its name leads out of the folder")
        if not self._folder:
            self._folder = _new_folder(f"{self._script}-out")
            notice(f"the files that the script writes go to {self._folder}")
        return self._folder / relative


def _new_folder(name: str) -> Path:
    try:
        return _claim(Path(name), Path.mkdir)
    except OSError:  # the current folder can't be written to
        return Path(tempfile.mkdtemp(prefix=f"{name}-"))


def _create(path: Path) -> None:
    path.touch(exist_ok=False)


def _claim(wanted: Path, make: Callable[[Path], None]) -> Path:
    """Make the first of NAME, NAME-2, NAME-3… that isn't there, even if another command tries at once."""
    path, numbers = wanted, count(2)
    while True:
        with suppress(FileExistsError):
            make(path)
            return path
        path = wanted.with_name(f"{wanted.name}-{next(numbers)}")
