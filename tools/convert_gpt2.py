"""Converts distilgpt2 to LiteRT, and notes the tokens that PyTorch goes on with. It needs an environment of its own."""

import json
import sys
from pathlib import Path

import litert_torch
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
LENGTH = 128
NEW_TOKENS = 12
PROMPTS = [
    "The browser is a good place to",
    "In the year 1969, two men walked on the",
    "One, two, three, four,",
]


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(NAME)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model(ids, use_cache=False).logits


def main(folder: Path) -> None:
    network, tokenizer = Logits().eval(), AutoTokenizer.from_pretrained(NAME)
    expected = []
    for prompt in PROMPTS:
        ids = tokenizer.encode(prompt)
        with torch.no_grad():
            for _ in range(NEW_TOKENS):
                ids.append(int(network(torch.tensor([ids]))[0, -1].argmax()))
        expected.append(
            {"prompt": ids[:-NEW_TOKENS], "next": ids[-NEW_TOKENS:], "text": tokenizer.decode(ids)}
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "expected.json").write_text(json.dumps(expected))
    litert_torch.convert(network, (torch.zeros(1, LENGTH, dtype=torch.int32),)).export(
        str(folder / "gpt2.tflite")
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
