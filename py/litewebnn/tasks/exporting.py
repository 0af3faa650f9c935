"""Writes a task as a package of static files. `webnn_bridge/export/formats.d.ts` describes its manifest."""

import json
from collections.abc import Sequence
from typing import Any

from litewebnn.export.package import TaskModule
from litewebnn.export.writer import Writer
from litewebnn.graph import Graph, Operand
from litewebnn.graph.primitive import camel_case
from litewebnn.hosting import text
from litewebnn.runtime.program import Program
from litewebnn.tasks.forms import Form
from litewebnn.tasks.options import Option
from litewebnn.tasks.pipeline import Exported, Pipeline
from litewebnn.tasks.tracker import ELAPSED

_MADE = {
    "entities": "tasks.Entity[]",
    "mask": "Tensor<Uint8Array | Uint16Array>",
    "masks": "Tensor<Uint8Array>",
    "scores": "Tensor<Float32Array> | undefined",
    "transcript": "tasks.Transcript",
}
"""The type of each thing that a medium makes."""
_LONGEST_TUPLE = 4


def add_task(writer: Writer, task: Exported) -> None:
    """Give an export its `loadTask`."""
    reader = task.reader
    files = {name: writer.add_file(data, name.rpartition(".")[2]) for name, data in reader.files.items()}
    scripts = {path: data for name in reader.libraries for path, data in text.for_export(name).items()}
    manifest = {
        "kind": task.kind,
        "spec": dict(task.spec),
        "reader": {**reader.settings, "files": files},
        "reader_options": [*map(camel_case, reader.options)],
        "lists": reader.lists,
        "batch_sizes": task.batch_sizes,
        "models": [writer.inner_model(model, task.signatures) for model in task.models],
        "graphs": writer.inner_graphs({name: _program(each.graph) for name, each in task.pipelines.items()}),
        "pipelines": {name: _described(each) for name, each in task.pipelines.items()},
    }
    writer.task = TaskModule(manifest, reader.script, _declared(task), scripts)


def _program(graph: Graph) -> Program:
    return Program.of(graph, *([*map(str, range(len(ends)))] for ends in (graph.inputs, graph.outputs)))


def _described(pipeline: Pipeline) -> dict[str, Any]:
    options = [option._asdict() | {"name": camel_case(option.name)} for option in pipeline.options]
    return {
        "inputs": pipeline.inputs,
        "options": options,
        "state_count": pipeline.state_count,
        "form": pipeline.form,
    }


def _declared(task: Exported) -> str:
    """The TypeScript of the task's own types."""
    call, frame = task.pipelines["run"], task.pipelines.get("track")
    options = "".join(f"{camel_case(x.name)}?: {_type_of_option(x)}; " for x in call.options if x != ELAPSED)
    reader = task.reader
    options += "".join(f"{camel_case(name)}?: {type}; " for name, type in reader.options.items())
    of_list = {"listed": "Answer[]", "stacked": "Answer", None: "never"}[reader.lists]
    lines = [
        f"export type Answer = {_type_of(call.form, call.graph.outputs)};",
        f"export type FrameAnswer = {_type_of(frame.form, frame.graph.outputs) if frame else 'never'};",
        f"export type Task = tasks.Task<{reader.given}, {{ {options}}}, Answer, FrameAnswer, {of_list}>;",
    ]
    return "\n".join(lines)


def _type_of_option(option: Option) -> str:
    one = "boolean" if option.is_flag else "number"
    either = f"{one} | Record<string, {one}>" if option.labels else one
    return either if option.is_flag else f"{either} | null"


def _type_of(form: Form, outputs: Sequence[Operand], depth: int = 0) -> str:
    """The TypeScript type of what a form gives. `depth` is how many lists it stands in."""
    match form:
        case ["value", place]:
            type = "number"
            for size in reversed(outputs[place].shape[depth:]):
                type = f"[{', '.join([type] * size)}]" if size <= _LONGEST_TUPLE else f"{type}[]"
            return type
        case ["tensor", place]:
            return f"Tensor<{outputs[place].dtype.name.capitalize()}Array>"
        case ["rows", _, item]:
            return f"{_type_of(item, outputs, depth + 1)}[]"
        case ["chosen", _, (first, *_)]:
            return f"[{', '.join(['number'] * len(first))}][]" if isinstance(first, tuple) else "number[]"
        case ["name", _, _]:
            return "string"
        case ["named", _, names]:
            return f"Record<{' | '.join(map(json.dumps, names))}, number>"
        case ["made", name]:
            return _MADE[name]
        case ["fields", fields]:
            typed = (f"{json.dumps(key)}: {_type_of(each, outputs, depth)}" for key, each in fields.items())
            return f"{{ {'; '.join(typed)} }}"
    return _type_of_constant(form[1])


def _type_of_constant(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"{_type_of_constant(value[0]) if value else 'never'}[]"
    return {str: "string", bool: "boolean", type(None): "null"}.get(type(value), "number")
