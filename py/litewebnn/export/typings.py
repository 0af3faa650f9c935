"""Writes an export's `model.d.ts`, in which each input and output has its own name and array type."""

import json
from collections.abc import Collection, Iterable, Sequence

from litewebnn.export.entries import Entry
from litewebnn.io.tensors import TensorInfo


def declarations(entries: Sequence[Entry], pictures: Collection[TensorInfo], module: str) -> str:
    def signature(entry: Entry) -> str:
        inputs = [
            (info.name, f"Input<{_array(info)}>{' | Picture' if info in pictures else ''}")
            for info in entry.inputs.values()
        ]
        outputs = [(info.name, f"Tensor<{_array(info)}>") for _, info in entry.outputs]
        return f"Signature<[{', '.join(type for _, type in inputs)}], {_fields(inputs)}, {_fields(outputs)}>"

    named = [(entry.name, signature(entry)) for entry in entries if entry.name is not None]
    return "\n".join(
        [
            f'import type {{ Exported, Input, Options, Picture, Signature, Tensor }} from "./{module}";',
            "",
            f'export type {{ Data, Input, Options, Picture, Tensor, TensorInfo }} from "./{module}";',
            f"export type Model = Exported<{_fields(named)}> & {signature(entries[0])};",
            "export function load(options?: Options): Promise<Model>;",
            "",
        ]
    )


def _array(info: TensorInfo) -> str:
    name = "uint8" if info.dtype == bool else info.dtype.name
    return f"{'Big' if name.endswith('int64') else ''}{name.capitalize()}Array"


def _fields(fields: Iterable[tuple[str, str]]) -> str:
    return "{\n" + "".join(f"  {json.dumps(name)}: {type};\n" for name, type in fields) + "}"
