"""Errors for the names that PyTorch has and we don't, each of which says what to write instead."""

from collections.abc import Mapping

_NO_DEVICES = "there are no devices to move to, so leave it out: `lw.compile_step` takes the backend"

OF_TENSORS = {
    "view view_as reshape_as": "use `reshape`",
    "size": "use `shape`, or `numel` for the number of elements",
    "dim": "use `ndim`",
    "data": "use `detach()` to read it, and `assign(values)` to change a parameter",
    "to": f"use `astype` for a data type. Otherwise {_NO_DEVICES}",
    "cpu cuda device": _NO_DEVICES,
    "float double long int bool half type type_as": 'use `astype`, as in `x.astype("float32")`',
    "contiguous clone": "tensors never change and have no strides, so leave it out",
    "t": "use `.T`",
    "mm bmm": "use `@`",
    "eq ne lt le gt ge": "use Python's comparisons, such as `==`",
    "masked_fill masked_fill_": "use `mask.where(value, x)`",
    "requires_grad_": "use `lw.Tensor.parameter(x)`, or set a parameter's `requires_grad`",
    "zero_ fill_ normal_ uniform_": "use `assign` for new values, and `zero_grad()` to clear a gradient",
}
OF_MODULES = {
    "to cpu cuda": _NO_DEVICES,
    "requires_grad_": "use `freeze()` and `unfreeze()`",
    "apply children named_children named_modules": "loop over `modules()`",
    "add_module register_module register_parameter": "assign it to an attribute",
}
OF_OPTIMIZERS = {
    "param_groups": "use `learning_rate` and `set_learning_rate(lr)`",
    "state state_dict load_state_dict": "use `lw.Checkpoint.of(network, optimizer)` and its `restore`",
}
OF_NN = {
    "functional": "losses are functions in `nn` itself, and activations are methods, as in `x.relu()`",
    "utils": "clip gradients with `optimizer.step_with_grad_clip(max_norm)`, or `max_norm` of `lw.compile_step`",
    "init": "give a parameter its values with `assign`, such as some from `lw.rng()`",
    "ModuleDict ParameterDict ParameterList": "keep a plain dict or list in an attribute",
    "Transformer TransformerEncoder TransformerEncoderLayer TransformerDecoder TransformerDecoderLayer": (
        "build it of `nn.MultiheadAttention`, or use `nn.TransformerBlock`, which is causal"
    ),
    "RNN": "use `nn.GRU` or `nn.LSTM`",
}
OF_OPTIM = {
    "lr_scheduler": "call `optimizer.set_learning_rate(lr)` before each step, such as with a `WarmupCosine`",
    "Adadelta Adagrad Adamax LBFGS NAdam RAdam RMSprop": "the optimizers are `SGD`, `Adam` and `AdamW`",
}


def missing(owner: str, name: str, habits: Mapping[str, str]) -> AttributeError:
    """The error for an attribute that `owner` lacks. The keys of `habits` are names with spaces between them."""
    advice = "".join(f": {text}" for names, text in habits.items() if name in names.split())
    return AttributeError(f"{owner} has no attribute {name!r}{advice}")
