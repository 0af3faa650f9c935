"""Holds the models of text to `transformers`' answers in a browser: `python tools/check_text.py FOLDER [KIND…]`.

convert_text_models.py writes FOLDER. This prints how far the answers are apart, and fails if that is too far.
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from litewebnn.hosting.chromium import launch
from litewebnn.hosting.page import open_page
from litewebnn.tasks.tokenization.files import files_of

KINDS = "classifier", "reranker", "tagger", "embedder"
TOLERANCE = 1e-4
ANSWERS = """
import litewebnn as lw

async def answers(model, files, cases):
    found = []
    async with await lw.tasks.load(model, tokenizer=files) as task:
        for case in cases:
            pair = {"pair": case["text"]} if "query" in case else {}
            answer = await task(case.get("query", case["text"]), truncate=case["truncate"], **pair)
            found.append(answer[0].tolist() if task.kind == "embedding" else answer.to_dict())
        return found, repr(task.spec), task.report.nodes
"""


def arguments(folder: Path) -> tuple[bytes, dict[str, bytes], list[dict[str, Any]]]:
    """Those of `answers`, for one model."""
    return (
        (folder / "model.tflite").read_bytes(),
        files_of(folder),
        json.loads((folder / "expected.json").read_text()),
    )


def distance(ours: Any, theirs: Any) -> float:
    """The largest difference in a score or in a vector. It is infinite if labels or spans differ."""
    if isinstance(ours, list):
        return float(np.abs(np.subtract(ours, theirs)).max())
    if ours["kind"] == "entities":
        scores = {(x["label"], x["start"], x["end"]): x["score"] for x in ours["found"]}
        theirs = {tuple(each[:3]): each[3] for each in theirs}
    else:
        scores = {x["label"]: x["score"] for x in ours["found"]}
    if scores.keys() != theirs.keys():
        return np.inf
    return max((abs(scores[key] - theirs[key]) for key in scores), default=0.0)


async def main(root: Path, kinds: list[str]) -> bool:
    are_near = True
    async with launch() as browser:
        for kind in kinds:
            model, files, cases = arguments(root / kind)
            async with open_page(browser) as page:
                found, spec, nodes = await page.call(ANSWERS, "answers", model, files, cases)
            distances = [distance(ours, case["answer"]) for ours, case in zip(found, cases)]
            print(
                f"\n{spec}\n{kind}: {len(cases)} answers within {max(distances):.1e}, with nodes on {nodes}"
            )
            for ours, case, apart in zip(found, cases, distances):
                if not apart <= TOLERANCE:
                    are_near = False
                    print(
                        f"  {case['text']!r:.60} is {apart:.1e} off: {ours!r:.400}, not {case['answer']!r:.400}"
                    )
    return are_near


if __name__ == "__main__":
    sys.exit(not asyncio.run(main(Path(sys.argv[1]), sys.argv[2:] or list(KINDS))))
