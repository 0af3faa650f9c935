"""The README and the docs, and the examples in them."""

import re

from support.shared import ROOT

PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)
