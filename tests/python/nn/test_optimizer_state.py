"""An optimiser's state: found by name, kept in float32, and in step with edits and copies."""

import copy
import pickle

import numpy as np
import pytest
import torch

import frit
from frit import nn, optim
from support import HALVES, assert_close, assert_same, dtype_named, format_1, normal, to_numpy

COPIES = [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]


class Net(nn.Module):
    """The same function and weights, whatever the order of declaration."""

    def __init__(self, order="abc", tied=False):
        for name in order:
            layer = nn.Linear(3, 3)
            layer.weight, layer.bias = normal(3, 3, seed=ord(name)), normal(3, seed=ord(name))
            setattr(self, name, layer)
        if tied:
            self.c.weight = self.a.weight

    def loss(self):
        return frit.sum(frit.square(self.c(frit.tanh(self.b(frit.tanh(self.a(normal(4, 3))))))))


def train(model, optimizer, steps=3):
    for _ in range(steps):
        optimizer.step(frit.backward(model.loss()))


def assert_alike(model, other):
    state = other.state_dict()
    for key, value in model.state_dict().items():
        assert_same(value, to_numpy(state[key]))


def by_checkpoint(folder, saved, resumed):
    nn.save_checkpoint(folder / "run.safetensors", *saved)
    nn.load_checkpoint(folder / "run.safetensors", *resumed)


def by_state_dict(folder, saved, resumed):
    for old, new in zip(saved, resumed, strict=True):
        frit.save(folder / "state.safetensors", old.state_dict())
        new.load_state_dict(frit.load(folder / "state.safetensors"))


def by_rank(model):
    ranks = dict.fromkeys(each.ndim for each in model.parameters())
    return [{"params": [x for x in model.parameters() if x.ndim == rank]} for rank in ranks]


@pytest.mark.parametrize("resume", [by_checkpoint, by_state_dict])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("pick", [nn.Module.parameters, nn.Module.named_parameters, by_rank])
def test_state_finds_its_parameter_in_a_reordered_model(tmp_path, resume, tied, pick):
    models = Net("abc", tied), Net("cba", tied)
    saved, resumed = ((each, optim.Adam(pick(each), 0.1)) for each in models)
    train(*saved)
    resume(tmp_path, saved, resumed)
    train(*saved)
    train(*resumed)
    assert_alike(*models)


def test_rates_follow_their_groups_into_a_reordered_model(tmp_path):
    saved, resumed = (
        (model, optim.Adam([{"params": each.parameters()} for each in model.children()], 0.1))
        for model in (Net("abc"), Net("cab"))
    )
    saved[1].param_groups[0]["lr"] = 0.5
    train(*saved)
    by_checkpoint(tmp_path, saved, resumed)
    assert [group["lr"] for group in resumed[1].param_groups] == [0.1, 0.5, 0.1]
    train(*saved)
    train(*resumed)
    assert_alike(saved[0], resumed[0])


@pytest.mark.parametrize("resume", [by_checkpoint, by_state_dict])
def test_the_state_of_other_parameters_or_groups_is_refused(tmp_path, resume):
    def run(without):
        model = Net()
        return model, optim.Adam(x for name, x in model.named_parameters() if name[0] != without)

    with pytest.raises(ValueError, match=r"(?s)missing: the state of 'a\.weight'.*'b\.weight'"):
        resume(tmp_path, run("a"), run("b"))
    model = Net()
    with pytest.raises(ValueError, match="grouped in another way"):
        resume(tmp_path, run(""), (model, optim.Adam(by_rank(model))))


def test_a_checkpoint_has_the_parameters_that_the_model_lacks(tmp_path):
    def run():
        model, scale = Net(), nn.Parameter(2.0)
        return model, optim.Adam([scale, *model.parameters()], 0.1), scale

    def step(model, optimizer, scale):
        optimizer.step(frit.backward(scale * model.loss()))

    saved, resumed = run(), run()
    step(*saved)
    by_checkpoint(tmp_path, saved[:2], resumed[:2])
    assert resumed[2].item() == pytest.approx(1.9)
    step(*saved)
    step(*resumed)
    assert_same(resumed[2], to_numpy(saved[2].data))


@pytest.mark.parametrize("kind", [set, frozenset])
def test_a_set_of_parameters_is_refused(kind):
    parameters = kind(Net().parameters())
    for given in (parameters, [{"params": parameters}]):
        with pytest.raises(TypeError, match="in a list"):
            optim.SGD(given)


def unbroken_run():
    run = format_1.make()
    format_1.train(*run, format_1.STEPS)
    run[1].param_groups[0]["lr"] = 0.05
    format_1.train(*run, 3)
    return run[0].state_dict()


def old_checkpoint():
    run = format_1.make()
    assert frit.load_metadata(format_1.FILES / "format_1.safetensors") == {"frit.checkpoint": "1"}
    nn.load_checkpoint(format_1.FILES / "format_1.safetensors", *run)
    return run


def old_state_dicts():
    run, file = format_1.make(), frit.load(format_1.FILES / "format_1.safetensors")
    for each, prefix in zip(run, ("model.", "optimizer."), strict=True):
        each.load_state_dict(
            {key.removeprefix(prefix): x for key, x in file.items() if key.startswith(prefix)}
        )
    return run


def old_pickle():
    *run, layers = pickle.loads((format_1.FILES / "format_1.pickle").read_bytes())
    assert layers(frit.asarray([-1.0, 20.0])).tolist() == [0, 20]
    return run


@pytest.mark.parametrize("load", [old_checkpoint, old_state_dicts, old_pickle])
def test_a_run_resumes_from_format_1(load):
    model, optimizer = load()
    format_1.train(model, optimizer, 3)
    for key, value in unbroken_run().items():
        assert_close(model.state_dict()[key], value, 1e-4)


def test_format_1_is_refused_for_a_reordered_model():
    run = format_1.make(("second", "norm", "first"))
    with pytest.raises(ValueError, match="by position"):
        nn.load_checkpoint(format_1.FILES / "format_1.safetensors", *run)


def test_a_checkpoint_has_format_2(tmp_path):
    nn.save_checkpoint(tmp_path / "run.safetensors", *format_1.make())
    assert frit.load_metadata(tmp_path / "run.safetensors") == {"frit.checkpoint": "2"}


def descend(x, optimizer, steps):
    for _ in range(steps):
        optimizer.step(frit.backward(frit.sum(x)))


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("AdamW", {"lr": 1e-3, "weight_decay": 0.1}),
        ("Adam", {"lr": 1e-4, "amsgrad": True}),
        ("SGD", {"lr": 1e-4}),
        ("SGD", {"lr": 1e-5, "momentum": 0.9}),
    ],
)
def test_small_steps_add_up_in_a_half_parameter(half, name, options):
    x, twin = nn.Parameter(frit.ones(2, dtype=dtype_named(half))), torch.ones(2)
    descend(x, getattr(optim, name)([x], **options), 300)
    theirs, twin.grad = getattr(torch.optim, name)([twin], **options), torch.ones(2)
    for _ in range(300):
        theirs.step()
    assert x.dtype == dtype_named(half)
    assert x.tolist() == twin.to(getattr(torch, half)).tolist()
    assert twin[0] < 0.975


@pytest.mark.parametrize("make", [optim.AdamW, optim.SGD, lambda each: optim.SGD(each, 0.1, 0.9)])
def test_a_step_of_a_half_parameter_is_one_launch(make):
    x = nn.Parameter(frit.astype(frit.asarray(normal(300)), frit.bfloat16))
    optimizer = make([x])
    for _ in range(3):
        gradients = frit.backward(frit.sum(x * x))
        frit.eval(gradients[x])
        before = frit.stats().launches
        optimizer.step(gradients)
        assert frit.stats().launches - before == 1


def test_an_edit_of_a_half_parameter_wins_over_the_master_copy():
    model = nn.Module()
    x = model.x = nn.Parameter(frit.ones(2, dtype=frit.bfloat16))
    optimizer = optim.SGD([x], 2**-10)
    descend(x, optimizer, 1)
    x[0] = 0.5
    descend(x, optimizer, 3)
    assert optimizer.state_dict()["state.0.master"].tolist() == [0.5 - 3 / 1024, 1 - 4 / 1024]
    model.load_state_dict({"x": [2, 4]})
    descend(x, optimizer, 1)
    assert optimizer.state_dict()["state.0.master"].tolist() == [2 - 1 / 1024, 4 - 1 / 1024]
    model.to(frit.float32)
    descend(x, optimizer, 2)
    assert x.tolist() == [2 - 2 / 1024, 4 - 2 / 1024]
    assert "state.0.master" not in optimizer.state_dict()


@pytest.mark.parametrize("resume", [by_checkpoint, by_state_dict])
def test_a_half_run_resumes_with_its_low_bits(tmp_path, resume):
    models = Net().to(frit.bfloat16), Net().to(frit.bfloat16)
    saved, resumed = ((each, optim.AdamW(each.parameters())) for each in models)
    train(*saved)
    resume(tmp_path, saved, resumed)
    train(*saved, 5)
    train(*resumed, 5)
    assert_alike(*models)
    assert_alike(saved[1], resumed[1])


def test_a_momentum_that_starts_late_takes_the_whole_gradient():
    x = nn.Parameter(0.0)
    optimizer = optim.SGD([x], 1, dampening=0.5)
    descend(x, optimizer, 1)
    optimizer.param_groups[0]["momentum"] = 0.9
    optimizer.load_state_dict(optimizer.state_dict())
    descend(x, optimizer, 1)
    assert x.item() == -2


def test_a_state_brings_the_options_as_they_were_edited():
    x = nn.Parameter(0.0)
    saved, resumed = optim.Adam([x]), optim.Adam([x])
    edits = {"betas": (0.5, 0.25), "amsgrad": True, "eps": 0.5, "weight_decay": 2, "maximize": True}
    saved.param_groups[0].update(edits)
    descend(x, saved, 1)
    resumed.load_state_dict(saved.state_dict())
    assert {key: resumed.param_groups[0][key] for key in edits} == edits
    assert_alike(saved, resumed)


def test_edits_to_the_groups_take_effect_and_keep_the_state():
    a, b, c = (nn.Parameter(0.0) for _ in range(3))
    optimizer = optim.SGD([a], 1, 0.5)

    def step():
        optimizer.step(frit.backward(a + b + c))
        return [a.item(), b.item(), c.item()]

    assert step() == [-1, 0, 0]
    optimizer.param_groups[0]["params"] += (b,)
    assert step() == [-2.5, -1, 0]
    optimizer.param_groups.append({"params": [c], "lr": 4})
    assert step() == [-4.25, -2.5, -4]
    del optimizer.param_groups[0]
    assert step() == [-4.25, -2.5, -10]
    optimizer.param_groups.clear()
    optimizer.add_param_group({"params": [a, c]})
    assert step() == [-5.25, -2.5, -11.75]
    assert optimizer.steps == 5


@pytest.mark.parametrize("key", ["weight_deacy", "learning_rate", "LR", "momentum", "beta1"])
def test_a_key_that_is_no_option_of_this_optimiser_is_refused(key):
    x = nn.Parameter(0.0)
    with pytest.raises(ValueError, match=f"'{key}' would have no effect"):
        optim.Adam([{"params": [x], key: 0.5}])
    optimizer = optim.Adam([{"params": [x], "name": "mine", "initial_lr": 1, "lr_scale": 2}])
    descend(x, optimizer, 1)
    optimizer.param_groups[0][key] = 0.5
    with pytest.raises(ValueError, match="would have no effect"):
        descend(x, optimizer, 1)


@pytest.mark.parametrize("name", ["lr", "learning_rate", "momentum", "state"])
def test_an_attribute_that_no_step_reads_is_refused(name):
    with pytest.raises(TypeError, match="does not read"):
        setattr(optim.SGD([nn.Parameter(0.0)]), name, 0.5)


@pytest.mark.parametrize("duplicate", [lambda x: x, *COPIES])
@pytest.mark.parametrize(
    "replace",
    [
        lambda model: setattr(model, "b", nn.Linear(3, 3)),
        lambda model: setattr(model.b, "weight", nn.Parameter(normal(3, 3))),
    ],
)
def test_a_replaced_parameter_is_not_left_untrained(duplicate, replace):
    model = Net()
    optimizer = optim.SGD(model.parameters())
    replace(model)
    model, optimizer = duplicate((model, optimizer))
    with pytest.raises(ValueError, match="has replaced"):
        train(model, optimizer)
    held = {id(each) for each in optimizer.param_groups[0]["params"]}
    other = optim.SGD([each for each in model.parameters() if id(each) not in held])
    train(model, optimizer)
    assert (optimizer.steps, other.steps) == (3, 0)


def test_tying_and_wrapping_replace_nothing():
    model = Net()
    optimizer = optim.SGD(model.parameters())
    model.c.weight = model.a.weight
    model.b = nn.Sequential(model.b, nn.Linear(3, 3))
    train(model, optimizer)
    assert optimizer.steps == 3


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_copy_of_an_optimiser_keeps_attributes_names_and_low_bits(duplicate):
    model = Net(tied=True).to(frit.bfloat16)
    optimizer = optim.AdamW([{"params": model.parameters(), "name": "all"}])
    optimizer.best = [1.5]
    train(model, optimizer)
    other_model, other = duplicate((model, optimizer))
    assert (other.best, other.param_groups[0]["name"]) == ([1.5], "all")
    train(model, optimizer)
    train(other_model, other)
    assert_alike(optimizer, other)


@pytest.mark.parametrize(
    ("dtype", "size", "limit"),
    [
        ("float32", 1e20, 1),
        ("float32", 3e38, 1),
        ("float32", 1e30, 1e-20),
        ("float32", 1e-30, 1e-31),
        ("float64", 1e308, 1),
        ("float64", 1e-200, 1e-201),
        ("float16", 6e4, 1),
        ("bfloat16", 1e30, 1),
    ],
)
@pytest.mark.parametrize("parts", [1, 4])
def test_clipping_neither_overflows_nor_underflows(dtype, size, limit, parts):
    parameters = [
        nn.Parameter(frit.zeros(4 // parts, dtype=dtype_named(dtype))) for _ in range(parts)
    ]
    gradients = frit.Gradients()
    for each in parameters:
        gradients[each] = np.full(each.shape, size)
    norm = nn.clip_grad_norm(gradients, parameters, limit)
    if 2 * size <= frit.finfo(norm.dtype).max:
        assert norm.item() == pytest.approx(2 * size, rel=1e-2 if dtype in HALVES else 1e-6, abs=0)
    for each in parameters:
        assert gradients[each].tolist() == pytest.approx([limit / 2] * each.size, rel=1e-6, abs=0)


def test_a_parameter_that_is_frozen_after_backward_is_neither_clipped_nor_stepped():
    a, b = nn.Parameter(0.0), nn.Parameter(0.0)
    gradients = frit.backward(3 * a + 4 * b)
    b.requires_grad = False
    assert nn.clip_grad_norm(gradients, [a, b], 10).item() == 3
    optim.SGD([a, b], 1).step(gradients)
    assert (a.item(), b.item()) == (-3, 0)
