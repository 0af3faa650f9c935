"""The files that people ship, and those that showed faults in use, in CPython."""

import runpy

import pytest

from support import field
from support.shared import shared
from support.signature_calls import run_calls


@pytest.mark.parametrize("name", [*field.MODELS, *field.CASES])
async def test_agrees_with_litert(name):
    file = field.calls(name)
    outputs, _ = await run_calls(file.data, file.calls, "numpy")
    file.check(outputs)


@pytest.mark.parametrize("name", field.SCRIPTS)
def test_a_script_for_litert_passes(name, monkeypatch):
    monkeypatch.chdir(shared("field/cases"))
    runpy.run_path(f"{name}.py")
