"""Pyodide's own build tool takes the recipe for its distribution."""

import json
import shutil
import subprocess
import tomllib
from importlib import import_module
from pathlib import Path

from packaging.requirements import Requirement

import litewebnn as lw
from support.installed import installed
from support.shared import ROOT

LOAD = """
import json, pathlib, sys
from pyodide_build.recipe.loader import load_recipes

recipe = load_recipes(pathlib.Path(sys.argv[1]), ["litewebnn"])["litewebnn"]
print(json.dumps([recipe.package.version, str(recipe.source.path), recipe.requirements.run, recipe.test.imports]))
"""


def test_pyodide_build_validates_it_and_it_describes_this_package(tmp_path):
    python, packages = Path(installed("pyodide")).with_name("python"), tmp_path / "pyodide-recipes/packages"
    shutil.copytree(ROOT / "recipe", packages / "litewebnn")
    version, source, needs, modules = json.loads(subprocess.check_output([python, "-c", LOAD, packages]))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert (version, Path(source).resolve()) == (lw.__version__, tmp_path / "litewebnn")
    assert needs == [Requirement(line).name for line in project["dependencies"]]
    assert lw in [*map(import_module, modules)]
