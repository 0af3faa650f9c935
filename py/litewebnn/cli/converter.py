"""SmolLM2 as a .litertlm file. LiteRT's own converter makes it, in an environment of its own."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from litewebnn.files import read_bytes
from litewebnn.hosting import SetupError
from litewebnn.hosting.downloads import cache, failure_of
from litewebnn.terminal import notice

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
_PACKAGES = "torch==2.13.0", "litert-torch==0.10.0", "litert-lm-builder==0.18.1", "transformers"

_SCRIPT = """
import importlib.util, json, pathlib, subprocess, sys
from huggingface_hub import snapshot_download
from litert_lm_builder import litertlm_builder as builder
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata

name, revision, out, context = sys.argv[1], sys.argv[2], pathlib.Path(sys.argv[3]), 1280
hub = pathlib.Path(snapshot_download(name, revision=revision, allow_patterns=["*.json", "model.safetensors"]))

# The converter imports TensorFlow for a schema alone, and LiteRT has the same one.
lora = pathlib.Path(importlib.util.find_spec("litert_torch").origin).with_name("generative") / "layers/lora.py"
if (source := lora.read_text("utf-8")).count(old := "from tensorflow.lite.python import"):
    lora.write_text(source.replace(old, "from ai_edge_litert import"), "utf-8")

flags = dict(
    checkpoint_path=hub, output_path=out, prefill_seq_lens=64, kv_cache_max_len=context, quantize="dynamic_int8"
)
module = "litert_torch.generative.examples.smollm.convert_v2_to_tflite"
subprocess.run([sys.executable, "-m", module, *(f"--{key}={value}" for key, value in flags.items())], check=True)

config = json.loads((hub / "tokenizer_config.json").read_bytes())
metadata = LlmMetadata(max_num_tokens=context, jinja_prompt_template=config["chat_template"])
metadata.stop_tokens.add().token_str = config["eos_token"]
(out / "metadata.pb").write_bytes(metadata.SerializeToString())
bundle = builder.LitertLmFileBuilder()
bundle.add_llm_metadata(str(out / "metadata.pb"))
bundle.add_hf_tokenizer(str(hub / "tokenizer.json"))
bundle.add_tflite_model(str(next(out.glob("*.tflite"))), builder.TfLiteModelType.PREFILL_DECODE)
with (out / "model.litertlm").open("wb") as file:
    bundle.build(file)
"""


def smollm() -> bytes:
    python = _environment()
    notice(f"fetching and converting {SMOLLM}, which takes a few minutes")
    with tempfile.TemporaryDirectory() as folder:
        _run("convert it", python, "-c", _SCRIPT, SMOLLM, _REVISION, folder)
        return read_bytes(Path(folder, "model.litertlm"))


def _environment() -> str:
    """The Python that has the converter."""
    folder = cache() / "converter"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        notice(
            f"installing litert-torch and PyTorch in {folder}; they take some gigabytes, and may be deleted"
        )
        try:
            venv.create(folder, with_pip=True, symlinks=sys.platform != "win32")
        except (subprocess.CalledProcessError, SystemExit):
            python.unlink(missing_ok=True)
            raise SetupError("this Python can't make an environment with pip: it lacks ensurepip") from None
    _run("install the converter", str(python), "-m", "pip", "install", "--no-compile", *_PACKAGES)
    return str(python)


def _run(purpose: str, *command: str) -> None:
    if said := failure_of(command):
        raise SetupError("\n".join([f"couldn't {purpose}:", *said.splitlines()[-15:]]))
