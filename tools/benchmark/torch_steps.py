"""Training steps in native PyTorch on one thread: the peers of our compiled ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from litewebnn import nn

Step = Callable[[Any, Any], float]


def gpt_loss(weights: dict[str, Any], heads: int, x: Any, y: Any) -> Any:
    """`nn.GPT` and its cross-entropy, with PyTorch's own fused attention."""

    def linear(name: str, x: Any) -> Any:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, x: Any) -> Any:
        return functional.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"])

    x = functional.embedding(x, weights["tokens.weight"]) + weights["places.weight"][: x.shape[1]]
    for block in (name.removesuffix(".up.bias") for name in weights if name.endswith(".up.bias")):
        normed = norm(f"{block}.attention_norm", x)
        parts = (linear(f"{block}.attention.{name}", normed) for name in ("query", "key", "value"))
        q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + linear(f"{block}.attention.output", attended.transpose(1, 2).flatten(2))
        x = x + linear(
            f"{block}.down", functional.gelu(linear(f"{block}.up", norm(f"{block}.network_norm", x)))
        )
    return functional.cross_entropy(linear("head", norm("norm", x)).flatten(0, 1), y.flatten())


def torch_step(gpt: nn.GPT, max_norm: float = 1.0, **adamw: float) -> Step:
    """A training step from the weights that `gpt` has now."""
    weights = {name: torch.tensor(array, requires_grad=True) for name, array in gpt.state_dict().items()}
    loss_of = partial(gpt_loss, weights, gpt.blocks[0].attention.heads)
    return _step(loss_of, [*weights.values()], max_norm, **adamw)


def classifier_step(ours: nn.Module, make: Callable[[Any], Any], **adamw: float) -> Step:
    """The same for a network that `make` writes in either `nn`. It clips nothing."""
    network = make(torch.nn)
    network.load_state_dict({name: torch.tensor(array) for name, array in ours.state_dict().items()})
    return _step(lambda x, y: functional.cross_entropy(network(x), y), [*network.parameters()], 0, **adamw)


def _step(loss_of: Callable[[Any, Any], Any], weights: list[Any], max_norm: float, **adamw: float) -> Step:
    torch.set_num_threads(1)
    optimizer = torch.optim.AdamW(weights, **adamw)

    def step(x: Any, y: Any) -> float:
        optimizer.zero_grad()
        loss = loss_of(torch.tensor(x), torch.tensor(y))
        loss.backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(weights, max_norm)
        optimizer.step()
        return float(loss.item())

    return step
