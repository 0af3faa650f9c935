"""On real WebNN, a quicker spelling gives the values of the call that it stands for."""

import pytest

from support.shortcut_cases import SHORTENED, check


@pytest.mark.parametrize("name", SHORTENED)
async def test_the_answer_is_right(python, name):
    await python(check, name)
