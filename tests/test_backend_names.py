"""Only `backends/` knows one backend from another by name, so that a new one needs no edit elsewhere."""

import ast
import re

import pytest

from litewebnn.backends import TITLES
from support.shared import ROOT

NAMES = "|".join(TITLES)
USES = {
    ".py": rf"""["']({NAMES})["']""",
    ".js": rf"""["'`.]({NAMES})\b|\b({NAMES}):""",
    ".html": rf"""["' ]({NAMES})["' ]""",
    ".css": rf"\b({NAMES})\b",
}
PROBING_THE_BROWSER = {"cli/commands/doctor.py", "testing.py"}
NAMING_THE_ROUTES = {"export/weights.py", "export/orders.py"}
NAMING_THE_PACKAGE = {
    "hosting/downloads.py",
    "hosting/packages.py",
    "hosting/site.py",
    "hosting/wheel.py",
}


def test_no_other_code_spells_a_backends_name():
    package = ROOT / "py/litewebnn"
    spelling = {
        path.relative_to(folder).as_posix()
        for folder, pattern in ((package, "*.py"), (ROOT / "web", "*"))
        for path in folder.rglob(pattern)
        if path.suffix in USES and not path.is_relative_to(package / "backends")
        if re.search(USES[path.suffix], re.sub(r'(?s)""".*?"""', "", path.read_text("utf-8")))
    }
    assert spelling == PROBING_THE_BROWSER | NAMING_THE_ROUTES | NAMING_THE_PACKAGE


def backends_named_in(source):
    """The backends that any name, import or string of some Python mentions. NumPy as a library doesn't count."""
    tree = ast.parse(source)
    tree.body = [line for line in tree.body if not re.match(r"(import|from) numpy\b", ast.unparse(line))]
    return re.findall(
        rf"(?i){NAMES}|wasm|FALLBACK\[", re.sub("litewebnn|webnn_bridge", "", ast.unparse(tree))
    )


def test_the_runtime_names_no_backend():
    found = {
        path.name: backends_named_in(path.read_text("utf-8"))
        for path in ROOT.glob("py/litewebnn/runtime/*.py")
    }
    assert len(found) > 10 and not any(found.values()), found


@pytest.mark.parametrize(
    "source",
    [
        "from litewebnn.backends import WEBGPU",
        "from litewebnn.backends.numpy import NumPy as Host",
        "import litewebnn.backends.wasm",
        "is_lead = backend.name == 'webnn'",
        "kernels = FALLBACK[0]",
        "why = f'{name} is not WebNN'",
    ],
)
def test_a_named_backend_is_seen(source):
    assert backends_named_in(source)
