"""What a loss function gives: the loss alone, or the loss first in a tuple, or as "loss" in a dict."""

from collections.abc import Callable, Mapping
from typing import Any


def loss_of(results: Any) -> Any:
    if isinstance(results, Mapping):
        return results.get("loss", results)
    return results[0] if isinstance(results, list | tuple) and results else results


def with_loss(results: Any, loss: Any) -> Any:
    if isinstance(results, Mapping):
        return {**results, "loss": loss}
    return (loss, *results[1:]) if isinstance(results, list | tuple) else loss


def mapped(change: Callable[[Any], Any], results: Any) -> Any:
    """The same tuples, lists and dicts, with each other item changed."""
    if isinstance(results, Mapping):
        return {name: mapped(change, item) for name, item in results.items()}
    if isinstance(results, list | tuple):
        items = [mapped(change, item) for item in results]
        return items if isinstance(results, list) else tuple(items)
    return change(results)
