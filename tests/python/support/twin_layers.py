"""Compares a layer or a function of `nn` with PyTorch's."""

import numpy as np
import torch

import frit
from frit import nn
from support import assert_close, normal


def doubles(*shape, seed=0):
    return normal(*shape, seed=seed, dtype="float64")


def pair(name, *arguments, **options):
    """Both libraries' layers in float64, with the same state, which is not the initial one."""
    ours = getattr(nn, name)(*arguments, **options).to(frit.float64)
    theirs = getattr(torch.nn, name)(*arguments, **options).double()
    with torch.no_grad():
        for seed, each in enumerate(theirs.parameters()):
            each.copy_(torch.tensor(doubles(*each.shape, seed=seed + 10)))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def _flat(results):
    if isinstance(results, tuple):
        return [each for part in results for each in _flat(part)]
    return [] if results is None else [results]


def check(ours, theirs, *arrays, **options):
    """Calls both, and compares the results and all gradients."""

    def inputs(make, track):
        return [track(make(x)) if x.dtype.kind == "f" else make(x) for x in arrays]

    def call(function, given, make):
        named = {k: make(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
        return _flat(function(*given, **named))

    own, their = inputs(frit.asarray, frit.track), inputs(torch.tensor, torch.Tensor.requires_grad_)
    results, expected = call(ours, own, frit.asarray), call(theirs, their, torch.tensor)
    loss, their_loss = 0, 0
    for y, reference in zip(results, expected, strict=True):
        assert_close(y, reference.detach().numpy(), 1e-10)
        if not reference.requires_grad:
            continue
        weights = doubles(*y.shape, seed=99)
        loss += frit.sum(y * weights)
        their_loss += torch.sum(reference * torch.tensor(weights))
    gradients = frit.backward(loss)
    their_loss.backward()
    leaves = [(x, y) for x, y in zip(own, their, strict=True) if y.requires_grad]
    if isinstance(ours, nn.Module):
        leaves += [(x, theirs.get_parameter(name)) for name, x in ours.named_parameters()]
    for leaf, reference in leaves:
        assert_close(gradients[leaf], reference.grad.numpy(), 1e-9)
        reference.grad = None


def check_function(name, *arrays, **options):
    """The same for a function of `nn.functional`."""
    check(getattr(nn.functional, name), getattr(torch.nn.functional, name), *arrays, **options)
