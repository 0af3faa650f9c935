"""Writes an export's `model.d.ts`, in which each input and output has its own name and array type."""

import json
from collections.abc import Collection, Iterable

from litewebnn.export.entries import Entries
from litewebnn.io.tensors import TensorInfo
from litewebnn.runtime.program import Program


def declarations(entries: Entries, pictures: Collection[TensorInfo]) -> str:
    def signature(entry: Program) -> str:
        inputs = [
            (info.name, f"Input<{_array(info)}>{' | Picture' if info in pictures else ''}")
            for info in entry.inputs
        ]
        outputs = [(info.name, f"Tensor<{_array(info)}>") for info in entry.outputs]
        return f"Signature<[{', '.join(type for _, type in inputs)}], {_fields(inputs)}, {_fields(outputs)}>"

    named = [(name, signature(entry)) for name, entry in entries.items() if name is not None]
    return "\n".join(
        [
            f"export type Model = Exported<{_fields(named)}> & {signature(next(iter(entries.values())))};",
            "export function load(options?: Options): Promise<Model>;",
        ]
    )


def _array(info: TensorInfo) -> str:
    name = "uint8" if info.dtype == bool else info.dtype.name
    return f"{'Big' if name.endswith('int64') else ''}{name.capitalize()}Array"


def _fields(fields: Iterable[tuple[str, str]]) -> str:
    return "{\n" + "".join(f"  {json.dumps(name)}: {type};\n" for name, type in fields) + "}"
