"""What `models --chat` does around LiteRT's converter, which is too large to install for a test."""

import re
import venv

import jinja2
import pytest
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata

from litewebnn.cli import converter, main
from litewebnn.cli.converter_script import mended
from litewebnn.hosting import SetupError
from support.chat_files import TEMPLATES_BY_FORM


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--chat", "../model"], "a model's name on the hub"),
        (["--chat", ""], "a model's name on the hub"),
        (["--chat", "--weights", "float16"], "int8 or int4"),
        (["--weights", "int4"], "only for --chat"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_installed(
    arguments, words, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("LITEWEBNN_CACHE", str(tmp_path))
    assert main(["models", str(tmp_path / "models"), *arguments]) == 1
    assert words in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_a_file_in_the_way_is_found_before_anything_is_installed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(converter, "_environment", None)
    (tmp_path / "smollm2.litertlm").write_text("mine")
    assert main(["models", str(tmp_path), "--chat"]) == 1
    assert "smollm2.litertlm is in the way" in capsys.readouterr().err


def test_each_package_has_one_version():
    lines = converter._PINS.read_text("utf-8").splitlines()
    assert all(re.fullmatch(r"#.*|[\w.-]+==[\w.]+", line) for line in lines)


def test_an_environment_is_kept_only_if_all_of_these_pins_were_installed(tmp_path, monkeypatch):
    failures = ["no space left", None, None]
    monkeypatch.setattr(converter, "failure_of", lambda command: failures.pop(0))
    monkeypatch.setattr(venv.EnvBuilder, "_setup_pip", lambda *_: None)
    monkeypatch.setenv("LITEWEBNN_CACHE", str(tmp_path))
    monkeypatch.setattr(converter, "_PINS", tmp_path / "pins.txt")
    converter._PINS.write_text("torch==1")
    with pytest.raises(SetupError, match="couldn't install the converter"):
        converter._environment()
    assert converter._environment() == converter._environment() and len(failures) == 1
    converter._PINS.write_text("torch==2")
    (spare := tmp_path / "converter/spare").touch()
    assert converter._environment().exists() and not failures and not spare.exists()


def test_a_template_of_strings_takes_litert_lms_lists_of_parts():
    parts = [{"type": "text", "text": text} for text in ("Why", " not?")]
    messages = [{"role": "system", "content": "Hi"}, {"role": "user", "content": parts}]
    template = jinja2.Template(
        mended(LlmMetadata(jinja_prompt_template=TEMPLATES_BY_FORM["string"])).jinja_prompt_template
    )
    assert template.render(messages=messages, eos_token="|") == "s:Hi|u:Why not?|a:"


@pytest.mark.parametrize(
    ("template", "start"), [("<s>{{ messages }}", ""), ("{{ bos_token }}", "<s>"), ("", "<s>")]
)
def test_a_start_token_is_left_to_a_template_that_spells_it(template, start):
    metadata = mended(LlmMetadata(jinja_prompt_template=template, start_token={"token_str": "<s>"}))
    assert metadata.start_token.token_str == start and bool(metadata.jinja_prompt_template) == bool(template)
