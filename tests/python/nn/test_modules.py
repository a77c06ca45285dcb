"""Python's modules and parameters."""

import copy
import gc
import operator
import pickle

import numpy as np
import pytest
import torch

import frit
from frit import nn
from support import assert_close, assert_same, normal


def define(library):
    class Model(library.Module):
        def __init__(self):
            super().__init__()
            self.blocks = library.ModuleList([library.Linear(3, 3), library.BatchNorm1d(3)])
            self.heads = library.ModuleDict(
                {"a": library.Sequential(library.ReLU(), library.Linear(3, 2))}
            )
            ones = frit.ones if library is nn else torch.ones
            self.register_buffer("shift", ones(2))
            self.register_buffer("scratch", ones(2), persistent=False)
            self.gain = library.Parameter(ones(2))

        def forward(self, x):
            for block in self.blocks:
                x = block(x)
            return self.heads["a"](x) * self.gain + self.shift

    return Model


def test_a_subclass_trades_files_with_pytorch(tmp_path):
    torch_files = pytest.importorskip("safetensors.torch")
    ours, theirs = define(nn)().eval(), define(torch.nn)().eval()
    for method in ("named_parameters", "named_buffers", "named_modules", "named_children"):
        assert list(dict(getattr(ours, method)())) == list(dict(getattr(theirs, method)()))
    path, x = tmp_path / "model.safetensors", normal(4, 3)
    frit.save(path, ours.state_dict())
    theirs.load_state_dict(torch_files.load_file(path))
    assert_close(ours(frit.asarray(x)), theirs(torch.tensor(x)).detach().numpy())
    theirs = define(torch.nn)().eval()
    torch_files.save_file(theirs.state_dict(), path)
    ours.load_state_dict(frit.load(path))
    assert_close(ours(frit.asarray(x)), theirs(torch.tensor(x)).detach().numpy())


def test_loading_lists_every_fault_and_changes_nothing():
    model = define(nn)()
    before = model.state_dict()
    state = {key: frit.zeros_like(x) for key, x in before.items() if "blocks.0" not in key}
    state |= {"extra": 1.0, "gain": np.zeros(3), "shift": np.zeros((2, 1))}
    with pytest.raises(ValueError, match="nothing was loaded") as caught:
        model.load_state_dict(state)
    assert str(caught.value).splitlines()[1:] == [
        "  missing: blocks.0.weight",
        "  missing: blocks.0.bias",
        "  unexpected: extra",
        "  misshapen: gain has shape (3,), not (2,)",
        "  misshapen: shift has shape (2, 1), not (2,)",
    ]
    for key, value in model.state_dict().items():
        assert_same(value, before[key])
    keys = model.load_state_dict({"gain": [3, 4], "extra": 1}, strict=False)
    assert (len(keys.missing_keys), keys.unexpected_keys) == (len(before) - 1, ["extra"])
    assert_same(model.gain, np.float32([3, 4]))


def test_parts_are_found_in_plain_containers_and_through_cycles():
    model = nn.Module()
    model.layers = [nn.Linear(1, 1, False), {"x": (nn.Parameter([1.0]), 5)}]
    model.layers.append(model.layers)
    model.layers[0].owner = model
    assert list(model.state_dict()) == ["layers.1.x.0", "layers.0.weight"]
    assert "(layers.0): Linear(" in repr(model)
    assert not model.eval().layers[0].training


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_its_ties_and_is_apart(duplicate):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.BatchNorm1d(2))
    model[1].weight = model[0].weight
    model[0].bias.requires_grad = False
    other = duplicate(model)
    assert other[1].weight is other[0].weight
    assert not other[0].bias.requires_grad
    assert_same(other[0].weight, model[0].weight)
    nn.init.zeros_(other[0].weight)
    assert frit.any(model[0].weight)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
)
def test_an_augmented_assignment_changes_the_place(name):
    assign = getattr(operator, f"i{name}")
    buffer = nn.Buffer([13, 22])
    assert assign(buffer, 3) is buffer
    assert buffer.tolist() == [assign(13, 3), assign(22, 3)]


def test_an_augmented_product_changes_the_place():
    buffer = nn.Buffer([1, 2])
    operator.imatmul(buffer, [[0, 1], [1, 0]])
    assert buffer.tolist() == [2, 1]


def test_a_parameter_is_a_tensor_that_takes_new_values():
    layer = nn.Linear(2, 1)
    weight = layer.weight
    assert isinstance(weight, frit.Tensor)
    layer.weight = frit.asarray([[1, 2]])
    old = weight + 0
    weight[0, 0] = 5
    with frit.no_grad():
        weight -= 1
    assert layer.weight is weight
    assert {weight: 1}[weight] == 1
    del layer
    gc.collect()
    assert repr(weight) == "Parameter([[4., 1.]], dtype=float32)"
    assert old.tolist() == [[1, 2]]
    assert frit.backward(frit.sum(weight * weight))[weight].tolist() == [[8, 2]]
    assert_same(frit.grad(lambda w: frit.sum(w * w))(weight), 2 * np.asarray(weight.data))


def test_no_gradient_is_lost_by_an_assignment():
    layer = nn.Linear(2, 2)
    hidden = layer.bias
    with pytest.raises(ValueError, match="no_grad"):
        hidden += 1
    with pytest.raises(TypeError, match="weight is a parameter"):
        layer.weight = layer.weight * 2
    with pytest.raises(TypeError, match="not an acceptable base type"):
        type("Mine", (frit.Tensor,), {})


def test_a_buffer_stays_one():
    model = nn.Module()
    model.seen = nn.Buffer(frit.zeros(1), persistent=False)
    model.seen += 2
    model.seen = frit.concat([model.seen, model.seen])
    assert [each.tolist() for each in model.buffers()] == [[2, 2]]
    assert model.state_dict() == {}


def test_sequential_slices_and_names():
    model = nn.Sequential({"first": nn.Lambda(frit.negative), "second": nn.ReLU()})
    model.append(nn.Lambda(frit.square))
    assert [name for name, _ in model.named_children()] == ["first", "second", "2"]
    assert (model(frit.asarray(-3.0)).item(), model[1:](frit.asarray(-3.0)).item()) == (9, 0)
    visited = []
    model.apply(visited.append)
    assert visited == [*model, model]
    with pytest.raises(TypeError, match=r"nn\.Lambda"):
        nn.Sequential(frit.relu)


def test_assigning_an_array_keeps_the_parameter_and_the_buffer():
    layer, values = nn.BatchNorm1d(2), np.float32([3, 4])
    layer.weight, layer.running_mean = values, torch.tensor(values)
    for name in ("weight", "running_mean"):
        assert_same(layer.state_dict()[name], values)


def test_train_asks_each_module_even_in_a_cycle():
    class Frozen(nn.Dropout):
        def train(self, mode=True):
            return super().train(False)

    model = nn.Sequential(Frozen(), nn.Dropout())
    model[1].parent = model
    assert [each.training for each in model.eval().train().modules()] == [True, False, True]


def test_batch_norm_can_stop_tracking():
    layer = nn.BatchNorm1d(2)
    layer.track_running_stats = False
    layer(frit.asarray(normal(5, 2)))
    assert layer.running_mean.tolist() == [0, 0]
    assert layer.num_batches_tracked == 0
