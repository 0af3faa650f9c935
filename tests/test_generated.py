import pytest

import generate


@pytest.mark.parametrize("name", generate.GENERATED)
def test_generated_file_is_fresh(name):
    assert (generate.ROOT / name).read_text("utf-8") == generate.GENERATED[name](), (
        "run `python dev.py generate`"
    )
