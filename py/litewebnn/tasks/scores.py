"""Settles what an output's scores are, and turns them into probabilities."""

from typing import Literal, get_args

from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand
from litewebnn.io.labels import literal
from litewebnn.io.options import spelled
from litewebnn.model import Model
from litewebnn.tasks import clues
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_real, picture_size
from litewebnn.tasks.spec import Basis, Fact, Spec, option

Scores = Literal["softmax", "sigmoid", "probabilities"]
"""Logits of classes that exclude each other, logits of classes that don't, or scores that need nothing more."""


def settle_scores(spec: Spec, parts: Parts, output: int, count: int) -> Scores:
    """Settle `spec["scores"]` for an output that has `count` scores side by side, and give it."""
    found: Scores = spec.settle("scores", scores_of(parts, output, "sigmoid" if count == 1 else "softmax"))
    if count == 1 and found == "softmax":
        raise ArgumentError(
            f"a softmax of one score is always 1: pass {spelled('scores', 'sigmoid')} for a single logit"
        )
    is_assumed = spec.facts["scores"].basis == Basis.DEFAULT
    if count == 1 and is_assumed and is_measurement(clues.bounds_of(parts.model, output)):
        raise ArgumentError(
            "the model's output is never negative and may pass 1, so it is neither a logit nor a probability."
            f" If it is a score all the same, pass {spelled('scores', 'probabilities')}"
            f" or {spelled('scores', 'sigmoid')}"
        )
    return found


def scores_of(parts: Parts, output: int, usual: Scores) -> Fact:
    """What an output's scores are. `usual` is for logits of which nothing more is known."""
    if parts.scores not in (None, *get_args(Scores)):
        choices = ", ".join(f'"{name}"' for name in get_args(Scores))
        raise ArgumentError(f"{spelled('scores')} must be one of {choices}, not {parts.scores!r:.60}")
    operator = clues.last_operator(parts.model, output)
    is_squashed = operator in ("softmax", "sigmoid")
    # A caller who names the function that the graph already ends in doesn't want it twice.
    if parts.scores != operator and (passed := option("scores", parts.scores)):
        return passed
    # A segmenter's "none" leaves several channels as they are, which may be logits: the best is the same either way.
    activation = parts.model.outputs[output].scoring.activation
    if activation in ("softmax", "sigmoid") or (activation and usual == "sigmoid"):
        stated = "probabilities" if activation == "none" else activation
        return Fact(stated, Basis.METADATA, f"the metadata's activation is {activation}")
    if is_squashed:
        return Fact("probabilities", Basis.GRAPH, f"the output comes from a {operator}")
    if clues.are_probabilities(clues.bounds_of(parts.model, output)):
        return Fact("probabilities", Basis.GRAPH, "the graph keeps the output between 0 and 1")
    config = literal(parts.files.get("config.json", b""))
    if isinstance(config, dict) and config.get("problem_type") == "multi_label_classification":
        return Fact("sigmoid", Basis.METADATA, "config.json says that several labels may apply at once")
    if not operator:
        raise ArgumentError(
            "the model's graph doesn't show whether its scores are logits."
            f" Pass {spelled('scores', 'probabilities')},"
            f" or for logits {spelled('scores', 'softmax')} or {spelled('scores', 'sigmoid')}"
        )
    advice = (
        f"; if several labels may apply at once, pass {spelled('scores', 'sigmoid')}"
        if usual == "softmax"
        else ""
    )
    return Fact(usual, Basis.DEFAULT, f"the graph ends in logits{advice}")


def may_be_ranked(model: Model, output: int) -> bool:
    """Whether a view of the tensors should list the largest values of an output that has no labels."""
    is_all_of_a_picture = len(model.outputs) == 1 and picture_size(model) and len(model.outputs[0].shape) <= 2
    is_squashed = clues.ends_in_softmax(clues.operand_of(model, output))
    return is_real(model.outputs[output]) and bool(is_all_of_a_picture or is_squashed)


def is_measurement(bounds: clues.Bounds) -> bool:
    """Whether a single number within these bounds is too large for a probability, and can't be a logit's "no"."""
    return bounds[0] >= 0 and not clues.are_probabilities(bounds)


def as_probabilities(values: Operand, scores: Scores) -> Operand:
    """The probabilities of the classes along the last axis."""
    if scores == "probabilities":
        return values.clamp(min_value=0, max_value=1)
    return values.sigmoid() if scores == "sigmoid" else values.softmax(values.rank - 1)
