"""Writes FOLDER/model.litertlm: `converter_script.py NAME REVISION RECIPE FOLDER`.

It runs in the converter's environment, which has no litewebnn.
"""

import sys
from importlib import import_module
from typing import Any

_CONTEXT, _PREFILL = 1280, 64
_FILES = ["*.json", "*.jinja", "merges.txt", "tokenizer.model", "model*.safetensors"]

PARTS_AS_STRINGS = (
    "{% set joined = namespace(messages=[]) %}"
    "{% for each in messages %}"
    "{% if each.content and each.content is not string %}"
    "{% set each = dict(each, content=each.content | map(attribute='text') | join) %}"
    "{% endif %}"
    "{% set joined.messages = joined.messages + [each] %}"
    "{% endfor %}"
    "{% set messages = joined.messages %}"
)
"""What goes before a chat template. LiteRT-LM gives a content as a list of parts, but the template wants a string."""


def fetched(name: str, revision: str) -> str:
    """The folder of a model's files. They are only data: no code is fetched, and no pickle."""
    hub = import_module("huggingface_hub")
    try:
        return str(hub.snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # the client lets those of its HTTP library through
        sys.exit(f"the hub didn't give it: {error}")


def mended(metadata: Any) -> Any:
    """The converter's `LlmMetadata`, changed so that LiteRT-LM makes the same prompts as `transformers`."""
    if template := metadata.jinja_prompt_template:
        metadata.jinja_prompt_template = PARTS_AS_STRINGS + template
        start = metadata.start_token.token_str
        if start and start in template:  # LiteRT-LM would put it there a second time
            metadata.ClearField("start_token")
    return metadata


def main(name: str, revision: str, recipe: str, folder: str) -> None:
    model = fetched(name, revision)
    # The converter imports TensorFlow for a schema alone, and LiteRT has the same one.
    sys.modules["tensorflow.lite.python"] = import_module("ai_edge_litert")
    bundler = import_module("litert_torch.generative.export_hf.core.litert_lm_builder")
    build_metadata = bundler.build_llm_metadata
    vars(bundler)["build_llm_metadata"] = lambda *arguments: mended(build_metadata(*arguments))
    import_module("litert_torch.generative.export_hf.export").export(
        model,
        folder,
        prefill_lengths=[_PREFILL],
        cache_length=_CONTEXT,
        quantization_recipe=recipe,
    )


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        sys.exit(f"litert-torch, which takes decoder-only language models, failed with {error!r}")
