"""Python runs this as it boots in a page. `listing.py` adds it to the standard library, and it is never imported here.

It shortens a start, which takes 500 imports, in three ways. The garbage collector rests until they are done. A finder
of our own asks for no status of a folder or a file, which is slow in a page: the bytecode that `python.js` has unpacked
doesn't change, so one listing of each folder will do. And two slow modules that few pages need load on their first use.
"""

import gc
import os
import site
import sys
from importlib import import_module, invalidate_caches, machinery
from types import ModuleType

SITE_PACKAGES = site.getsitepackages()[0]
DEFERRED = "_colorize", "numpy.linalg._umath_linalg"
"""The colours of tracebacks, and LAPACK. Their importers read nothing of them until a function is called."""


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


def _defer(name: str) -> None:
    """Enter a stand-in for a module. The first look at an attribute imports the module, and fills the stand-in."""
    stand_in = sys.modules[name] = ModuleType(name)

    def load(attribute: str) -> object:
        if attribute.startswith("__"):  # an import asks for `__path__`
            raise AttributeError(attribute)
        del sys.modules[name]
        try:
            module = import_module(name)
        finally:
            sys.modules.setdefault(name, stand_in)
        del stand_in.__getattr__
        vars(stand_in).update(vars(module))
        return getattr(module, attribute)

    stand_in.__getattr__ = load  # type: ignore[method-assign]


def finish() -> None:
    """End the start. `python.js` calls this once it has unpacked the packages, while a model may still be coming."""
    invalidate_caches()
    import_module("litewebnn")
    for name in DEFERRED:  # a real import would have made it an attribute of its package
        package, _, attribute = name.rpartition(".")
        if package:
            setattr(sys.modules[package], attribute, sys.modules[name])
    gc.freeze()  # modules last as long as the page, so no collection need ever look at them
    gc.enable()


gc.disable()  # until `finish`: a start makes little garbage, and to look for it takes a twentieth of the time
sys.path_hooks.insert(0, _hook)  # type: ignore[arg-type]
sys.path_importer_cache.clear()
for each in DEFERRED:
    _defer(each)
