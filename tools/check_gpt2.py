"""Checks that the converted distilgpt2 goes on as PyTorch does. Run it by `litewebnn exec`, in that folder."""

import asyncio
import json
import sys
from pathlib import Path

import numpy as np

import litewebnn as lw


async def main() -> None:
    session = await lw.load("gpt2.tflite").compile()
    print(session.report)
    for case in json.loads(Path("expected.json").read_text()):
        ids = list(case["prompt"])
        for _ in case["next"]:
            padded = np.zeros(session.inputs[0].shape, np.int32)
            padded[0, : len(ids)] = ids
            (logits,) = (await session.run(padded)).values()
            ids.append(int(logits[0, len(ids) - 1].argmax()))
        if ids != case["prompt"] + case["next"]:
            sys.exit(f"got {ids}, where PyTorch has {case['prompt'] + case['next']}")
        print("as PyTorch:", repr(case["text"]))


asyncio.run(main())
