"""A module stays a part of its model within a transform."""

import copy
import functools
import pickle

import pytest

import frit
from frit import nn, optim

WRAPPERS = {
    "checkpoint": frit.checkpoint,
    "vmap": lambda layer: frit.vmap(layer, in_axes=0),
    "both": lambda layer: frit.checkpoint(frit.vmap(layer)),
    "forward": lambda layer: frit.checkpoint(f=layer.forward),
    "partial": functools.partial,
}


class Model(nn.Module):
    def __init__(self, wrap):
        self.block = wrap(nn.Sequential(nn.Linear(2, 1, bias=False), nn.Dropout(0.5)))

    def forward(self, x):
        return self.block(x)


def with_weights(model, value):
    model.load_state_dict({"block.0.weight": frit.full((1, 2), value)})
    return model.eval()


@pytest.mark.parametrize("name", WRAPPERS)
def test_it_is_trained_saved_and_switched(name):
    model = with_weights(Model(WRAPPERS[name]), 1.0)
    optim.SGD(model.parameters(), lr=0.25).step(frit.backward(frit.sum(model(frit.ones((8, 2))))))
    assert model.state_dict()["block.0.weight"].tolist() == [[-1, -1]]
    assert model(frit.ones((8, 2))).tolist() == [[-2]] * 8


@pytest.mark.parametrize("name", WRAPPERS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_runs_its_own_weights(name, clone):
    model = with_weights(Model(WRAPPERS[name]), 1.0)
    other = with_weights(clone(model), 3.0)
    assert [each(frit.ones((1, 2))).item() for each in (model, other)] == [2, 6]


def test_a_copy_runs_its_own_methods():
    model = with_weights(Model(lambda layer: layer), 1.0)
    model.slope = frit.grad(model.forward)
    other = with_weights(copy.deepcopy(model), 3.0)
    assert other.slope(frit.ones(2)).tolist() == [3, 3]


def test_its_attributes_are_the_modules():
    layer = nn.Linear(1, 1)
    wrapped = frit.custom_vjp(layer, lambda inputs, output, cotangent: cotangent)
    wrapped.bias = 7.0
    assert (wrapped.weight is layer.weight, layer.bias.item()) == (True, 7)


def test_a_module_is_not_its_own_child():
    layer = nn.Linear(1, 1)
    layer.forward = frit.checkpoint(layer.forward)
    assert (layer.children(), list(layer.state_dict())) == ([], ["weight", "bias"])


def test_a_list_of_modules_refuses_a_set():
    with pytest.raises(TypeError, match="another order"):
        nn.ModuleList({nn.Linear(1, 1)})


def test_a_slot_refuses_a_part():
    class Slotted(nn.Module):
        __slots__ = ("weight",)

    with pytest.raises(TypeError, match="neither trained nor saved"):
        Slotted().weight = nn.Parameter(1.0)
