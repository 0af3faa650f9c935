"""Tells what a model of text is for, by what makes its outputs and by its config."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from litewebnn.errors import FileError, located
from litewebnn.io.labels import in_order
from litewebnn.io.options import spelled
from litewebnn.io.packed import settings
from litewebnn.model import Model
from litewebnn.tasks import clues
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_feature_count, is_real, size_of
from litewebnn.tasks.spec import Basis, Reading
from litewebnn.tasks.text.roles import embeddings_of
from litewebnn.tasks.tokenization.files import by_format, merged

_HEADS = "ForSequenceClassification", "ForTokenClassification"
"""How `transformers` names a model that scores a whole text, and one that scores each token."""


class Output(NamedTuple):
    """A row of `size` real numbers, for the whole text or for each token. `operator` computes it."""

    number: int
    size: int
    is_per_token: bool
    operator: str | None
    is_from_head: bool
    """Whether the output is made by a dense layer, a softmax or a sigmoid, as scores are."""
    labels: tuple[str, ...] | None
    """The labels in the model's file or in its config."""


def with_given_files(parts: Parts) -> Parts:
    """The parts, with the files of the caller's tokenizer and the settings beside it among their `files`."""
    return parts._replace(files=merged(by_format(parts.files), parts.tokenizer))


def outputs_of(parts: Parts) -> list[Output]:
    model, config, found = parts.model, settings(parts.files, "config.json"), []
    for number, info in enumerate(model.outputs):
        is_per_token = info.shape[:-1] == model.inputs[0].shape
        if not (is_real(info) and info.shape and (is_per_token or size_of(info) == max(info.shape))):
            continue
        size, operator = info.shape[-1] if is_per_token else size_of(info), clues.last_operator(model, number)
        is_from_head = operator in (*clues.LAYERS, "softmax", "sigmoid") or _is_spelled_head(model, number)
        labels = info.labels or _config_labels(config, size, is_per_token)
        found.append(Output(number, size, is_per_token, operator, is_from_head, labels))
    return found


def readings(parts: Parts) -> list[Reading]:
    parts = with_given_files(parts)
    config = settings(parts.files, "config.json")
    outputs, length = outputs_of(parts), parts.model.inputs[0].shape[1]
    if _architecture(config).endswith("ForQuestionAnswering") and any(x.size in (length, 2) for x in outputs):
        return [Reading("answers", None, Basis.METADATA, "config.json says so")]
    if config.get("problem_type") == "regression" and not parts.scores:
        return [
            Reading(
                "regression",
                None,
                Basis.METADATA,
                f"config.json says so; for a logit, pass {spelled('scores', 'sigmoid')}",
            )
        ]
    if [(x.size, x.is_per_token) for x in outputs] == [(length, False)] * 2:
        return [Reading("answers", None, Basis.GRAPH, "it scores each token as a start and as an end")]
    return [reading for output in outputs for reading in _readings(parts, output, outputs)]


def _readings(parts: Parts, output: Output, outputs: list[Output]) -> Iterator[Reading]:
    table, size = embeddings_of(parts.model), output.size
    kind = "entities" if output.is_per_token else "classification"
    operand = clues.operand_of(parts.model, output.number)
    labels = parts.labels or output.labels or ()
    is_squashed = output.operator in ("softmax", "sigmoid") or clues.ends_in_softmax(operand)
    takes_pair = len(parts.model.inputs) > 1
    is_reranker = size == 1 and takes_pair and len(labels) < 2 and bool(labels or not is_squashed)
    family = "reranker" if is_reranker and not output.is_per_token else None
    is_meant = len(labels) == size or len(outputs) == 1 or (not output.is_per_token and output.is_from_head)

    if clues.is_unit_vector(operand):
        yield Reading("embedding", None, Basis.GRAPH, "its output is scaled to a length of 1")
    elif labels and is_meant:
        yield Reading(kind, family, Basis.METADATA, "its output has labels")
    elif parts.scores and is_meant:
        yield Reading(kind, family, Basis.METADATA, f"you passed {spelled('scores')}")
    elif output.is_from_head and table and table.width < table.rows <= size:
        yield Reading("tokens", None, Basis.GRAPH, "it gives a score for each piece of its vocabulary")
    elif is_squashed:
        yield Reading(kind, family, Basis.GRAPH, "its output is probabilities")
    elif "modules.json" in parts.files and size > 1:
        yield Reading("embedding", None, Basis.METADATA, "it has sentence-transformers' modules.json")
    elif output.operator is None:  # the graph is unknown
        is_wide = is_feature_count(size)
        yield Reading(
            "embedding" if is_wide else kind, family, Basis.SHAPES, f"it gives rows of {size} numbers"
        )
    elif not output.is_from_head:
        if size > 1:
            yield Reading(
                "embedding", None, Basis.SHAPES, "its output is features, which no dense layer scores"
            )
    elif is_feature_count(size):
        yield Reading("embedding", None, Basis.SHAPES, f"a dense layer projects it to {size} features")
    elif table and size == table.width > 2:
        yield Reading(
            "embedding", None, Basis.SHAPES, f"its {size} numbers are as many as a token's features"
        )
        yield Reading(kind, None, Basis.SHAPES, "they come from a dense layer, as scores do")
    elif size > 1 or family:
        whose = "each token" if output.is_per_token else "a text or a pair"
        yield Reading(kind, family, Basis.GRAPH, f"a dense layer scores {whose}")


def _is_spelled_head(model: Model, output: int) -> bool:
    """Whether an output comes from a softmax or its logarithm in steps, or a dense layer whose bias is added apart."""
    source = clues.origin(clues.operand_of(model, output))
    if source and source.node and source.node.op.name == "add":
        varying = [each for each in source.node.inputs if not each.is_constant]
        return len(varying) == 1 and clues.operator_of(varying[0]) in clues.LAYERS
    return clues.ends_in_softmax(source) or clues.ends_in_log_softmax(source)


def _architecture(config: Mapping[str, Any]) -> str:
    names = config.get("architectures")
    return str(names[0]) if isinstance(names, list) and names else ""


def _config_labels(config: Mapping[str, Any], size: int, is_per_token: bool) -> tuple[str, ...] | None:
    """The config's labels, if they are for this output. A model may have been converted without its head."""
    names = config.get("id2label")
    if not names and _architecture(config).endswith(_HEADS[is_per_token]):
        names = {0: "LABEL_0", 1: "LABEL_1"}  # a config leaves out what is the default
    if not names or _architecture(config).endswith(_HEADS[not is_per_token]):
        return None
    with located("config.json"):
        if not isinstance(names, dict):
            raise FileError("id2label must give a name for each class's number")
        labels = in_order(names)
    return labels if len(labels) == size else None
