"""Runs the W3C's conformance vectors, in the form that `../shared/webnn-vectors/README.md` describes."""

import json
import re

import numpy as np

import litewebnn as lw


def snake_case(name):
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("NaN", "Nan")).lower()


def number(value):
    return (
        value if not isinstance(value, str) else int(value) if value.lstrip("-").isdigit() else float(value)
    )


def array(tensor, dtype=None):
    data = tensor["data"]
    values = [*map(number, data)] if isinstance(data, list) else number(data)
    with np.errstate(over="ignore"):
        flat = np.array(values, dtype or tensor["dataType"])
    return flat.reshape(tensor["shape"]) if flat.ndim else np.broadcast_to(flat, tensor["shape"])


def build(case, keep_constants):
    """The case's model and its inputs. Constants can be made inputs, so that nothing is computed ahead."""
    builder, operands, feeds = lw.GraphBuilder(), {}, {}
    for name, tensor in case["inputs"].items():
        if tensor.get("constant") and keep_constants:
            operands[name] = builder.constant(array(tensor))
        else:
            operands[name] = builder.input(name, tensor["shape"], tensor["dataType"])
            feeds[name] = array(tensor)

    def resolve(value):
        if isinstance(value, list):
            return [*map(resolve, value)]
        if isinstance(value, str) and re.fullmatch(r"-?(\d+|Infinity|NaN)", value):
            return number(value)
        return operands.get(value, value) if isinstance(value, str) else value

    for call in case["operators"]:
        args, options = [], {}
        for ((key, value),) in (argument.items() for argument in call["arguments"]):
            if key == "options":
                options = {snake_case(name): resolve(item) for name, item in value.items()}
            else:
                args.append(resolve(value))
        results = getattr(builder, snake_case(call["name"]))(*args, **options)
        operands.update(
            zip(call["outputs"], results) if isinstance(results, list) else {call["outputs"]: results}
        )
    return builder.build({name: operands[name] for name in case["expectedOutputs"]}), feeds


def distance(actual, tensor, metric):
    expected = array(tensor)
    if actual.shape != expected.shape or actual.dtype != expected.dtype or (actual != actual).any():
        return np.inf
    differ = actual != expected
    if metric == "ATOL":
        return np.abs(actual[differ] - array(tensor, "float64")[differ]).max(initial=0)

    def key(x):
        if x.dtype.kind != "f":
            return x.astype(object)
        return np.abs(x).view(f"u{x.itemsize}").astype(np.int64) * np.where(x < 0, -1, 1)

    return np.abs(key(actual[differ]) - key(expected[differ])).max(initial=0)


async def run_file(text, backend):
    """How each case that isn't of 4 bits went: its name, what is wrong, and why any node fell back.

    A case with constants runs twice: as it is, and with them as inputs, so that the backend does the work.
    """
    results = []
    for case in json.loads(text):
        tensors = [*case["inputs"].values(), *case["expectedOutputs"].values()]
        if any(tensor["dataType"].endswith("int4") for tensor in tensors):
            continue
        faults, fallbacks = [], []
        for keep_constants in {True, not any(tensor.get("constant") for tensor in tensors)}:
            model, feeds = build(case, keep_constants)
            async with await model.compile(backend) as session:
                outputs = await session.run(feeds)
            fallbacks += [fallback.reason for fallback in session.report.fallbacks]
            for name, tensor in case["expectedOutputs"].items():
                off = distance(outputs[name], tensor, case["tolerance"]["metric"])
                if not off <= case["tolerance"]["value"]:
                    faults.append(f"{name} is off by {off}, not {case['tolerance']} ({keep_constants=})")
        results.append((case["name"], faults, fallbacks))
    return results
