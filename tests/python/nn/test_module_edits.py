"""What is assigned to a module or loaded into it takes effect, or raises."""

import collections
import copy
import dataclasses
import pickle
import types

import numpy as np
import pytest
import torch

import frit
from frit import nn
from support import assert_same, normal


@pytest.mark.parametrize("shape", [(), (1,)])
@pytest.mark.parametrize("kind", [nn.Parameter, nn.Buffer])
def test_a_number_over_a_parameter_or_a_buffer_is_its_value(kind, shape):
    model = nn.Module()
    model.temperature = kind(frit.ones(shape, dtype=frit.float64))
    model.temperature = 0.1
    assert isinstance(model.temperature, kind)
    assert_same(model.state_dict()["temperature"], np.full(shape, 0.1))


def test_a_list_over_a_parameter_is_its_value_and_none_removes_it():
    layer = nn.Linear(1, 2)
    bias = layer.bias
    layer.bias = [1, 2]
    assert bias.tolist() == [1, 2]
    layer.bias = None
    assert list(layer.state_dict()) == ["weight"]
    layer.weight = [nn.Parameter(1.0)]
    assert list(layer.state_dict()) == ["weight.0"]


@pytest.mark.parametrize(
    ("make", "name", "value", "error", "text"),
    [
        (lambda: nn.Linear(2, 2), "weight", 2.0, ValueError, "shape"),
        (lambda: nn.Linear(2, 2), "weight", "zeros", TypeError, "type str"),
        (lambda: nn.BatchNorm1d(2), "running_mean", print, TypeError, "Use another name"),
        (lambda: nn.Linear(2, 2, False), "bias", np.ones(2), TypeError, r"nn\.Parameter"),
        (lambda: nn.Conv1d(2, 2, 1, bias=False), "bias", True, TypeError, r"nn\.Parameter"),
        (lambda: nn.Linear(2, 2), "requires_grad", False, TypeError, r"requires_grad_\(False\)"),
        (nn.GELU, "approximate", "fast", ValueError, "'none' or 'tanh'"),
        (lambda: nn.Sequential(nn.ReLU()), "0", frit.relu, TypeError, r"nn\.Lambda"),
        (
            lambda: nn.BatchNorm1d(2, track_running_stats=False),
            "track_running_stats",
            True,
            ValueError,
            "no running statistics",
        ),
    ],
)
def test_an_assignment_that_would_be_lost_raises(make, name, value, error, text):
    with pytest.raises(error, match=text):
        setattr(make(), name, value)


def test_only_a_part_of_the_right_kind_is_registered():
    with pytest.raises(TypeError, match=r"register_parameter: expected an nn\.Parameter"):
        nn.Module().register_parameter("gain", frit.ones(1))
    with pytest.raises(TypeError, match=r"add_module: expected an nn\.Module"):
        nn.Sequential().add_module("last", frit.relu)
    with pytest.raises(TypeError, match="True or False"):
        nn.Module().train("eval")


def test_a_buffer_does_not_cut_a_gradient_unseen():
    layer = nn.BatchNorm1d(2)
    with pytest.raises(TypeError, match="stop_gradient"):
        layer.running_mean = layer.weight * 2
    with frit.no_grad():
        layer.running_mean = layer.weight * 2
    assert layer.state_dict()["running_mean"].tolist() == [2, 2]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_buffer_that_was_none_takes_a_tensor(duplicate):
    model = nn.Module()
    model.register_buffer("kept", None)
    model.register_buffer("scratch", frit.ones(1), persistent=False)
    model.scratch = None
    model = duplicate(model)
    model.kept = model.scratch = frit.ones(2)
    assert (list(model.state_dict()), len(model.buffers())) == (["kept"], 2)


@dataclasses.dataclass
class Holder:
    x: object


@pytest.mark.parametrize(
    ("hold", "path"),
    [
        (lambda x: collections.deque([x]), "held.0"),
        (lambda x: collections.UserList([x]), "held.0"),
        (lambda x: collections.UserDict(x=x), "held.x"),
        (lambda x: types.MappingProxyType({"x": x}), "held.x"),
        (lambda x: types.SimpleNamespace(x=x), "held.x"),
        (lambda x: [Holder(x)], "held.0.x"),
    ],
)
def test_parts_are_found_in_the_standard_containers(hold, path):
    model = nn.Module()
    model.held = hold(nn.Parameter(1.0))
    assert list(model.state_dict()) == [path]


def test_a_set_may_only_refer_to_parts_that_have_a_name():
    layer = nn.Linear(1, 1)
    layer.without_decay = {layer.bias}
    assert len(layer.parameters()) == 2
    with pytest.raises(TypeError, match="list or a dict"):
        layer.more = {nn.ReLU()}
    layer.without_decay.add(nn.Parameter(1.0))
    for use in (layer.parameters, layer.state_dict):
        with pytest.raises(TypeError, match="set without_decay"):
            use()


@pytest.mark.parametrize(
    "hold", [lambda a, b: {1: a, "1": b}, lambda a, b: {"a.b": a, "a": {"b": b}}]
)
def test_two_parts_with_one_path_are_refused(hold):
    model = nn.Module()
    model.held = hold(nn.Parameter(1.0), nn.Parameter(2.0))
    for use in (model.state_dict, model.named_parameters, lambda: model.load_state_dict({})):
        with pytest.raises(ValueError, match="two of its parts have the path"):
            use()


def test_the_states_that_pytorch_takes_are_taken():
    def make(library):
        model = library.Sequential(library.BatchNorm1d(2))
        model.gain = library.Parameter(torch.tensor(1.0))
        return model

    ours, theirs = make(nn), make(torch.nn)
    ours(frit.asarray(normal(3, 2)))
    theirs(torch.tensor(normal(3, 2)))
    state = {key: x + 1 for key, x in theirs.state_dict().items() if "tracked" not in key}
    state["gain"] = torch.tensor([5])
    assert tuple(ours.load_state_dict(state)) == tuple(theirs.load_state_dict(state)) == ([], [])
    for key, value in theirs.state_dict().items():
        assert_same(ours.state_dict()[key], value.numpy())


def test_tied_entries_must_agree():
    model = nn.Module()
    model.a = model.b = nn.Parameter([0.0, 0.0])
    with pytest.raises(ValueError, match="b is tied to a"):
        model.load_state_dict({"a": [1, 2], "b": [1, 3]})
    assert model.a.tolist() == [0, 0]
    model.load_state_dict({"a": [1, np.nan], "b": [1, np.nan]})
    assert_same(model.a.data, np.float32([1, np.nan]))


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [
        (frit.float16, np.float32([0.5, -np.inf]), np.float32([1, 1e6])),
        (frit.float32, np.float64([0.5, 2]), np.float64([1, 1e300])),
        (frit.int64, np.float32([-3, 2]), np.float32([1, 0.5])),
        (frit.int64, np.float32([-3, 2]), np.float32([1, np.nan])),
        (frit.int8, np.int64([-128, 127]), np.int64([1, 128])),
        (frit.uint8, np.int8([0, 127]), np.int8([1, -1])),
        (frit.bool, np.uint8([0, 1]), np.uint8([1, 2])),
    ],
)
def test_loading_loses_nothing_but_rounding(dtype, good, bad):
    model = nn.Module()
    model.x = nn.Buffer(frit.zeros(2, dtype=dtype))
    model.load_state_dict({"x": good})
    with pytest.raises(ValueError, match=f"x has values that {dtype} cannot hold"):
        model.load_state_dict({"x": bad})
    assert model.x.tolist() == good.tolist()


@pytest.mark.parametrize(
    "layer",
    [
        nn.Identity(),
        nn.Sequential(),
        nn.Dropout().eval(),
        nn.Dropout(0.0),
        nn.Flatten(),
        nn.Lambda(lambda x: x),
        nn.ReLU(inplace=True),
    ],
)
def test_a_layer_never_returns_its_argument(layer):
    weight = nn.Parameter([[1.0, 2.0]])
    x = weight * 1
    y = layer(x)
    assert y is not x
    assert frit.backward(frit.sum(y))[weight].tolist() == [[1, 1]]
    y[0, 0] = 5
    assert x.tolist() == [[1, 2]]


def test_identity_passes_anything_and_a_parameters_gradient():
    weight, other = nn.Parameter([1.0]), object()
    assert nn.Identity()(other) is other
    assert type(nn.Identity()(weight)) is frit.Tensor
    assert frit.backward(frit.sum(nn.Identity()(weight) * 3))[weight].tolist() == [3]


@pytest.mark.parametrize(
    ("name", "arguments"), [("ReLU", ()), ("LeakyReLU", (0.5,)), ("SiLU", ()), ("Dropout", (1.0,))]
)
def test_inplace_changes_the_input_as_in_pytorch(name, arguments):
    x, twin = frit.asarray(normal(4)), torch.tensor(normal(4))
    layer = getattr(nn, name)(*arguments, inplace=True)
    layer(x)
    getattr(torch.nn, name)(*arguments, inplace=True)(twin)
    assert x.tolist() == pytest.approx(twin.tolist(), rel=1e-6)
    with pytest.raises(ValueError, match="Turn inplace off"):
        layer(nn.Parameter(x))


def test_a_converted_model_takes_no_memory_for_values_that_loading_replaces():
    state = {"weight": frit.asarray(np.ones((500, 500), "f4"), dtype=frit.bfloat16)}
    frit.eval(state)
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    layer = nn.Linear(500, 500, bias=False).to(frit.bfloat16)
    layer.load_state_dict(state)
    assert frit.stats().peak_bytes - before < 1000
    assert layer(frit.ones(500, dtype=frit.bfloat16)).tolist() == [500] * 500
