"""Brings a checkpoint of the first release up to date.

That release left the integer weights of a dynamic-range model out of `Pretrained`'s parameters. They were the file's
then, and had no moments.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from litewebnn.graph import Array
from litewebnn.nn.module import Module
from litewebnn.nn.pretrained import Pretrained
from litewebnn.optim import AdamWCheckpoint


def widened_weights(network: Module) -> dict[str, Array]:
    """The values of the parameters that their files store as integers, by name."""
    names = {id(parameter): name for name, parameter in network.named_parameters().items()}
    bodies = (module for module in network.modules() if isinstance(module, Pretrained))
    return {names[id(parameter)]: x.evaluate() for body in bodies for parameter, x in body._widened}


def with_new_moments(
    stored: AdamWCheckpoint, names: Sequence[str], own: AdamWCheckpoint, own_names: Sequence[str]
) -> AdamWCheckpoint:
    """`stored`, for all the parameters of `own`. One that it lacks starts at rest, with its own decay."""
    known = dict(zip(names, zip(stored.m, stored.v, stored.weight_decays)))
    m, v, decays = zip(
        *(
            known.get(name) or (np.zeros_like(moment), np.zeros_like(moment), decay)
            for name, moment, decay in zip(own_names, own.m, own.weight_decays)
        )
    )
    return replace(stored, m=[*m], v=[*v], weight_decays=[*decays])
