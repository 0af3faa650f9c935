"""PyTorch's run of each case of `layer_cases`, to judge ours by."""

from functools import cache

import numpy as np
import torch

from support.layer_cases import CASES, batches, network


def _arrays(module):
    return {name: x.numpy().copy() for name, x in module.state_dict().items()}


@cache
def expected(name):
    """The first weights, and then what `layer_cases.history` should give."""
    torch.manual_seed(0)
    case, given = CASES[name], []
    theirs = network(case, torch.nn, torch.nn.functional, torch.tensor)
    weights, optimizer = _arrays(theirs), case.optimizer(torch.optim, theirs.parameters())
    inputs = [[*map(torch.tensor, batch)] for batch in batches(case)]
    for batch in inputs:
        optimizer.zero_grad()
        loss, outputs = theirs(*batch)
        loss.backward()
        optimizer.step()
        given.append((loss.item(), [y.detach().numpy().copy() for y in outputs]))
    return weights, (given, _arrays(theirs), [y.detach().numpy() for y in theirs.eval()(*inputs[0])[1]])


def assert_follows(ours, theirs, where="history"):
    if isinstance(theirs, dict):
        assert [*ours] == [*theirs]
        for name in theirs:
            assert_follows(ours[name], theirs[name], name)
    elif isinstance(theirs, list | tuple):
        for i, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_follows(*pair, f"{where}[{i}]")
    else:
        assert np.shape(ours) == np.shape(theirs), where
        np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=2e-5, equal_nan=False, err_msg=where)
