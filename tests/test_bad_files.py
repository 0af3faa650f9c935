"""A damaged file ends in a result or in `lw.Error`, and one that is too large is refused at once."""

import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import litewebnn as lw
from support import fuzzing, oversized
from support.shared import ROOT, shared


def capped(module, *args):
    command = [sys.executable, "-m", f"support.{module}", *map(str, args)]
    return json.loads(
        subprocess.check_output(command, cwd=ROOT / "tests", env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    )


def test_mutations(request, figure):
    shared()
    count = request.config.getoption("--mutations")
    with ThreadPoolExecutor(2) as pool:
        halves = list(pool.map(capped, ["fuzzing"] * 2, [0, count // 2], [count // 2, count]))
    counts = sum((Counter(half["counts"]) for half in halves), Counter())
    figure(f"{count} damaged files: " + ", ".join(f"{n} {name}" for name, n in sorted(counts.items())))
    faults = [f"seed {seed}: {text}" for half in halves for seed, text in half["faults"].items()]
    assert not faults, "\n".join(faults)
    assert len(counts) == 12 and counts.total() == count


async def test_mutations_of_the_files_of_tasks(request):
    shared()
    ended = capped("fuzzing", -max(request.config.getoption("--mutations") // 10, 400), 0)
    assert not ended["faults"], "\n".join(f"seed {seed}: {text}" for seed, text in ended["faults"].items())
    for kind, (files, arguments) in fuzzing.of_tasks().items():
        await fuzzing.task_file(*arguments(files[0]))  # so it is the damage that gets a file refused
        assert ended["counts"][f"{kind} refused"]


@pytest.mark.filterwarnings("ignore:the model's labels")
@pytest.mark.parametrize(
    "name", ["format/add", "format/tf_if", "format/multi_signatures", "models/hello_world_int8", None]
)
async def test_every_prefix_is_refused_or_whole(name):
    data = shared(f"{name}.tflite").read_bytes() if name else fuzzing.with_metadata()
    whole, loaded = lw.load(data), 0
    for length in range(len(data)):
        with suppress(lw.LiteRtError):
            assert str(lw.load(data[:length]).graph) == str(whole.graph)
            loaded += 1
    assert loaded < (16 if name else len(data) - data.index(b"PK\x03\x04") + 16)


def test_what_is_over_a_limit_is_refused_within_the_caps(tmp_path):
    shared()
    messages = capped("oversized", tmp_path)
    assert list(messages) == list(oversized.CASES)
    for name, (_, words) in oversized.CASES.items():
        assert words in messages[name] and "is over the limit" in messages[name], name
