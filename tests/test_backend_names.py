"""Only `backends/` knows one backend from another by name, so that a new one needs no edit elsewhere."""

import re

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
NAMING_THE_ROUTES = {"export/weights.py", "export/writer.py"}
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
