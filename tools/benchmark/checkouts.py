"""Another version of litewebnn, to time beside this one in the same browser."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from benchmark.helpers import ROOT

_KEPT = ROOT / ".venv/checkouts"
_BUILD = "import hatch_build; hatch_build.build()"
_RUNTIME = """
import pickle, sys
from litewebnn.hosting import site
pickle.dump(site.runtime(), sys.stdout.buffer)
"""


@dataclass(frozen=True)
class Checkout:
    """A folder with the project's source and its built kernels."""

    name: str
    folder: Path

    @classmethod
    def of(cls, name: str) -> Self:
        """The checkout in the folder `name`, or else that of the commit `name`, which is built once and kept."""
        if Path(name, "hatch_build.py").is_file():
            return cls(name, Path(name).resolve())
        commit = _git("rev-parse", "--verify", f"{name}^{{commit}}").decode().strip()
        checkout = cls(name, _KEPT / commit)
        if not (built := checkout.folder / "built.stamp").exists():
            with tarfile.open(fileobj=io.BytesIO(_git("archive", commit))) as archive:
                archive.extractall(checkout.folder)
            checkout.python(_BUILD)
            built.touch()
        return checkout

    def python(self, source: str, *args: str) -> bytes:
        """The output of a script that imports this checkout's litewebnn."""
        environment = os.environ | {"PYTHONPATH": str(self.folder / "py")}
        command = [sys.executable, "-c", source, *args]
        return subprocess.check_output(command, cwd=self.folder, env=environment)

    @cached_property
    def runtime(self) -> dict[str, bytes]:
        """The files that a page needs to start Python with this checkout's litewebnn, by their paths in a site."""
        return dict(pickle.loads(self.python(_RUNTIME)))


OURS = Checkout("Ours", ROOT)


def _git(*args: str) -> bytes:
    return subprocess.check_output(["git", *args], cwd=ROOT)
