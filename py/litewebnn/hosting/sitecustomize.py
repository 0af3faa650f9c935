"""Python runs this as it boots in a page. `listing.py` adds it to the standard library, and it is never imported here.

It shortens a start, which takes 500 imports, in two ways. The garbage collector rests until they are done. And a finder
of our own asks for no status of a folder or a file, which is slow in a page: the bytecode that `python.js` has unpacked
doesn't change, so one listing of each folder will do.
"""

import gc
import os
import site
import sys
from importlib import import_module, invalidate_caches, machinery
from types import ModuleType

SITE_PACKAGES = site.getsitepackages()[0]


class ListingFinder(machinery.FileFinder):
    """Finds a module of bytecode by the listing of its folder, and any other in the usual way."""

    _modules: set[str] | None = None

    def invalidate_caches(self) -> None:
        self._modules = None
        super().invalidate_caches()

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        if self._modules is None:
            self._modules = _only_in_bytecode(self.path)
        if (name := fullname.rpartition(".")[2]) not in self._modules:
            return super().find_spec(fullname, target)
        path = f"{self.path}/{name}.pyc"
        spec = machinery.ModuleSpec(fullname, machinery.SourcelessFileLoader(fullname, path), origin=path)
        spec.has_location = True
        return spec


def _only_in_bytecode(folder: str) -> set[str]:
    """The modules with a .pyc file, and with no package, library or source of that name to take its place."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 (pathlib isn't imported yet)
    except OSError:
        return set()
    others = {name.partition(".")[0] for name in names if not name.endswith(".pyc")}
    return {name.removesuffix(".pyc") for name in names if name.endswith(".pyc")} - others


_finder_of = ListingFinder.path_hook(
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


def _hook(folder: str) -> object:
    if not folder.startswith("/lib/"):
        raise ImportError("a script's own folders may change at any time")
    return _finder_of(folder)


def finish() -> None:
    """End the start. `python.js` calls this once it has unpacked the packages, while a model may still be coming."""
    invalidate_caches()
    import_module("litewebnn")
    gc.freeze()  # modules last as long as the page, so no collection need ever look at them
    gc.enable()


gc.disable()  # until `finish`: a start makes little garbage, and to look for it takes a twentieth of the time
sys.path_hooks.insert(0, _hook)  # type: ignore[arg-type]
sys.path_importer_cache.clear()
