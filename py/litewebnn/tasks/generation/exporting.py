"""Writes a language model's `loadTask`. `webnn_bridge/export/chat_formats.d.ts` describes its manifest."""

from typing import Any

from litewebnn.export.entries import Entries
from litewebnn.export.package import TaskModule
from litewebnn.export.writer import Writer
from litewebnn.graph import Operand
from litewebnn.graph.primitive import camel_case
from litewebnn.hosting import text
from litewebnn.runtime.carry import Carried
from litewebnn.runtime.program import Key, Program
from litewebnn.runtime.waiting import at_once
from litewebnn.tasks.generation import sampling
from litewebnn.tasks.generation.conventions import Conventions
from litewebnn.tasks.generation.recurrent import MOST_SNAPSHOTS
from litewebnn.tasks.generation.signatures import Signatures, with_state
from litewebnn.tasks.generation.tokenizer import Tokenizer
from litewebnn.tasks.spec import Spec
from litewebnn.tasks.tokenization.files import described
from litewebnn.tasks.tokenization.libraries import tokenizer_files


def add_chat(
    writer: Writer, spec: Spec, signatures: Signatures, conventions: Conventions, files: dict[str, bytes]
) -> None:
    programs: dict[str | None, Program] = {
        f"read {length}": signatures.reader(length) for length in sorted(signatures.names)
    }
    programs["sample"] = signatures.sampler()
    if recurrent := signatures.rules.recurrent:
        programs |= _snapshots(programs["read 1"], [*map(Carried, recurrent)])
    tokenizer = at_once(Tokenizer.of(files, conventions))
    reader = None
    if tokenizer:
        stored = tokenizer_files(described(files))
        numbers = {name: writer.add_file(data, "json") for name, data in stored.items()}
        reader = markup_of(tokenizer) | {"files": numbers}
    manifest = {
        "spec": dict(spec),
        "rules": signatures.rules._asdict() | {"snapshots": MOST_SNAPSHOTS if recurrent else 0},
        "options": [option._asdict() | {"name": camel_case(option.name)} for option in sampling.OPTIONS],
        "stops": [*map(tokenizer.stop, conventions.stops)] if tokenizer else conventions.stops,
        "model": writer.inner_programs(programs),
        "reader": reader,
    }
    scripts = text.for_export("tokenizers") | text.for_export("jinja")
    writer.task = TaskModule(manifest, "chat", "export type Task = tasks.Chat;", scripts)


def markup_of(tokenizer: Tokenizer) -> dict[str, Any]:
    """All that `webnn_bridge/tasks/chat_text.js` goes by, beside the tokenizer's file."""
    markup, takes_parts = tokenizer.markup, tokenizer.chats and at_once(tokenizer.template()).takes_parts
    return markup._asdict() | {"escaper": markup.escaper._asdict(), "takes_parts": takes_parts}


def _snapshots(decode: Program, keys: list[Key]) -> Entries:
    """The programs that save the recurrent state in each slot, and that restore it. They copy nothing."""

    def assigning(targets: list[Key], sources: list[Key]) -> Program:
        firsts = [decode.variables[key] for key in keys]
        values = [Operand(x.shape, x.dtype) for x in firsts]
        variables = dict(zip([*sources, *targets], firsts * 2))
        return with_state({}, {}, dict(zip(sources, values)), dict(zip(targets, values)), variables)

    programs: dict[str | None, Program] = {}
    for slot in range(MOST_SNAPSHOTS):
        saved: list[Key] = [Carried(f"{key.name} in slot {slot}") for key in keys]
        programs |= {f"save {slot}": assigning(saved, keys), f"restore {slot}": assigning(keys, saved)}
    return programs
