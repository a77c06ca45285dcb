"""Update rules, schedules and averages against PyTorch's, and optimisers that users write."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler, swa_utils

import frit
from frit import nn, optim
from support import assert_close, assert_same, normal, read
from support.twin_layers import doubles, pair

X, Y = doubles(9, 3), doubles(9, 4, seed=1)


def loss_of(model, make=frit.asarray):
    return (
        ((model(make(X)).tanh() if make is torch.tensor else frit.tanh(model(X))) - make(Y))
        .__pow__(2)
        .mean()
    )


def their_step(model, optimizer):
    def closure():
        optimizer.zero_grad()
        loss = loss_of(model, torch.tensor)
        loss.backward()
        return loss

    return optimizer.step(closure)


def assert_alike(ours, theirs, tolerance=1e-10):
    for name, value in theirs.state_dict().items():
        assert_close(ours.state_dict()[name], value.numpy(), tolerance)


RULES = [
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.8, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adagrad", {}),
    (
        "Adagrad",
        {"lr_decay": 0.2, "weight_decay": 0.1, "initial_accumulator_value": 2, "maximize": True},
    ),
    ("Adafactor", {}),
    (
        "Adafactor",
        {"lr": 0.6, "beta2_decay": -0.5, "eps": (0.01, 2.0), "d": 1.5, "weight_decay": 0.1},
    ),
]


@pytest.mark.parametrize(("name", "options"), RULES)
def test_a_rule_agrees_in_values_and_state(name, options):
    ours, theirs = pair("Linear", 3, 4)
    own = getattr(optim, name)(ours.parameters(), **options)
    their = getattr(torch.optim, name)(theirs.parameters(), **options)
    for _ in range(6):
        assert_close(own.step(lambda: loss_of(ours)), their_step(theirs, their).detach(), 1e-10)
    assert_alike(ours, theirs)
    for number, state in their.state_dict()["state"].items():
        for key, value in state.items():
            assert_close(own.state_dict()[f"state.{number}.{key}"], value.numpy(), 1e-10)


@pytest.mark.parametrize("shape", [(3, 4), (4, 3)])
@pytest.mark.parametrize(
    "options",
    [{}, {"nesterov": False, "adjust_lr_fn": "match_rms_adamw", "ns_steps": 3, "momentum": 0.5}],
)
def test_muon_agrees_as_far_as_pytorchs_bfloat16_goes(shape, options):
    own, their = nn.Parameter(np.zeros(shape)), torch.zeros(shape, dtype=torch.float64)
    ours, theirs = optim.Muon([own], 0.1, **options), torch.optim.Muon([their], 0.1, **options)
    for seed in range(3):
        their.grad = torch.tensor(doubles(*shape, seed=seed))
        ours.step(frit.Gradients({own: their.grad.numpy()}))
        theirs.step()
    assert_close(own, their.numpy(), 0.01)
    assert_close(
        ours.state_dict()["state.0.momentum_buffer"], theirs.state[their]["momentum_buffer"], 1e-12
    )


def test_muon_maps_each_singular_value_by_its_polynomial():
    gradient, matrix = doubles(5, 3), nn.Parameter(np.zeros((5, 3)))
    optim.Muon([matrix], 1.0).step(frit.Gradients({matrix: gradient}))
    left, values, right = np.linalg.svd(gradient / np.linalg.norm(gradient), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert_close(matrix, -np.sqrt(5 / 3) * left * values @ right, 1e-9)


def test_lion_follows_its_paper():
    value, momentum = doubles(7), np.zeros(7)
    own = nn.Parameter(value)
    optimizer = optim.Lion([own], 0.01, weight_decay=0.5)
    for seed in range(1, 9):
        gradient = doubles(7, seed=seed)
        optimizer.step(frit.Gradients({own: gradient}))
        value = value - 0.01 * (np.sign(0.9 * momentum + 0.1 * gradient) + 0.5 * value)
        momentum = 0.99 * momentum + 0.01 * gradient
    assert_close(own, value, 1e-12)
    assert_close(optimizer.state_dict()["state.0.exp_avg"], momentum, 1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.3, "max_iter": 4},
        {"max_iter": 5, "line_search_fn": "strong_wolfe", "history_size": 3},
        {"lr": 30, "max_iter": 3, "max_eval": 30, "line_search_fn": "strong_wolfe"},
        {
            "lr": 0.001,
            "max_iter": 3,
            "max_eval": 30,
            "line_search_fn": "strong_wolfe",
            "maximize": True,
        },
    ],
)
def test_lbfgs_agrees(options):
    ours, theirs = pair("Linear", 3, 4)
    own, their = (
        optim.LBFGS(ours.parameters(), **options),
        torch.optim.LBFGS(theirs.parameters(), **options),
    )
    for _ in range(3):
        assert_close(own.step(lambda: loss_of(ours)), their_step(theirs, their).detach(), 1e-7)
    assert_alike(ours, theirs, 1e-6)


def test_lbfgs_finds_rosenbrocks_minimum_and_steps_back_from_a_nan():
    point = nn.Parameter(np.array([-1.2, 1.0]))

    def rosenbrock():
        return (
            (1 - point[0]) ** 2 + 100 * (point[1] - point[0] ** 2) ** 2 + 0 * frit.log(2 - point[0])
        )

    optim.LBFGS([point], lr=50, max_iter=200, max_eval=999, line_search_fn="strong_wolfe").step(
        rosenbrock
    )
    assert_close(point, [1, 1], 1e-3)


def test_a_step_of_lbfgs_that_raises_changes_nothing():
    model, calls = nn.Linear(3, 4, dtype=frit.float64), iter(range(3))
    optimizer, before = optim.LBFGS(model.parameters()), read(model.weight)
    with pytest.raises(StopIteration):
        optimizer.step(lambda: loss_of(model) + next(calls))
    assert_same(model.weight, before)
    assert optimizer.steps == 0


class Updating(optim.Optimizer):
    """Adam, as `update`."""

    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), label="mine"):
        super().__init__(params, {"lr": lr, "betas": betas, "label": label})

    def update(self, value, gradient, state, group):
        (first, second), step = group["betas"], state.get("step", 0) + 1
        state["step"] = step
        state["mean"] = first * state.get("mean", 0) + (1 - first) * gradient
        state["power"] = second * state.get("power", 0) + (1 - second) * gradient**2
        spread = frit.sqrt(state["power"] / (1 - second**step)) + 1e-8
        return value - group["lr"] / (1 - first**step) * state["mean"] / spread


class Stepping(optim.Optimizer):
    """The same as a PyTorch user writes it."""

    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999)):
        super().__init__(params, {"lr": lr, "betas": betas})

    @frit.no_grad()
    def step(self, gradients):
        for group in self.param_groups:
            for p in group["params"]:
                p[...] = Updating.update(self, p, gradients[p], self.state[p], group)


def in_groups(kind, model):
    groups = [{"params": [model.weight], "betas": (0.5, 0.75)}, {"params": [model.bias], "lr": 0.1}]
    return kind(groups, lr=optim.exponential(0.05, 0.9))


@pytest.mark.parametrize("kind", [Updating, Stepping])
def test_a_users_optimiser_has_groups_schedules_and_one_kernel_for_each_parameter(kind):
    model = nn.Linear(3, 4, dtype=frit.float64)
    twin = copy.deepcopy(model)
    own, reference = in_groups(kind, model), in_groups(optim.Adam, twin)
    for _ in range(5):
        gradients = frit.backward(loss_of(model))
        frit.eval(gradients.values())
        before = frit.stats()
        own.step(gradients)
        after = frit.stats()
        reference.step(frit.backward(loss_of(twin)))
    assert (after.launches - before.launches, after.compilations) == (2, before.compilations)
    assert own.steps == 5
    assert_close(model.weight, read(twin.weight), 1e-10)
    assert_close(model.bias, read(twin.bias), 1e-10)


def test_update_gets_a_master_copy():
    weight = nn.Parameter(frit.ones(1, frit.bfloat16))
    optimizer = Updating([weight])
    for _ in range(100):
        optimizer.step(frit.backward(frit.sum(weight)))
    assert abs(weight.item() - 0.9) < 0.004


MAKERS = [
    *(
        lambda model, name=name, o=o: getattr(optim, name)(model.parameters(), **o)
        for name, o in RULES
    ),
    lambda model: optim.Lion(model.parameters()),
    lambda model: optim.Muon([model.weight], adjust_lr_fn="original"),
    lambda model: optim.LBFGS(model.parameters(), 0.1, 3, line_search_fn="strong_wolfe"),
    lambda model: in_groups(Updating, model),
    lambda model: in_groups(Stepping, model),
]


@pytest.mark.parametrize("make", MAKERS)
def test_a_checkpoint_and_a_pickle_go_on_with_the_same_bits(make, tmp_path):
    def train(model, optimizer):
        for _ in range(2):
            closure = isinstance(optimizer, optim.LBFGS)
            optimizer.step((lambda: loss_of(model)) if closure else frit.backward(loss_of(model)))
        return read(model.weight)

    model, fresh = (nn.Linear(3, 4, dtype=frit.float64) for _ in range(2))
    optimizer, resumed = make(model), make(fresh)
    train(model, optimizer)
    nn.save_checkpoint(tmp_path / "run.safetensors", model, optimizer)
    nn.load_checkpoint(tmp_path / "run.safetensors", fresh, resumed)
    pickled = pickle.loads(pickle.dumps((model, optimizer)))
    expected = train(model, optimizer)
    assert (train(fresh, resumed) == expected).all()
    assert (train(*pickled) == expected).all()


@pytest.mark.parametrize(
    ("make", "other"),
    [
        (
            lambda p: optim.Adafactor(p, eps=(None, 0.5)),
            lambda p: optim.Adafactor(p, eps=(1.0, 1.0)),
        ),
        (optim.LBFGS, lambda p: optim.LBFGS(p, max_eval=3, line_search_fn="strong_wolfe")),
        (lambda p: Updating(p, 2, (0.1, 0.2)), Updating),
    ],
)
def test_a_state_brings_its_options(make, other):
    parameters = nn.Linear(2, 2).parameters()
    saved, loaded = make(parameters), other(parameters)
    loaded.load_state_dict(saved.state_dict())
    assert {**loaded.param_groups[0], "params": 0} == {**saved.param_groups[0], "params": 0}


@pytest.mark.parametrize(
    ("ours", "name", "arguments", "options"),
    [
        (optim.step_decay, "StepLR", (3,), {}),
        (optim.exponential, "ExponentialLR", (0.8,), {}),
        (optim.linear, "LinearLR", (), {}),
        (optim.linear, "LinearLR", (1.0, 0.1, 12), {}),
        (optim.one_cycle, "OneCycleLR", (20,), {}),
        (optim.one_cycle, "OneCycleLR", (20,), {"three_phase": True, "anneal_strategy": "linear"}),
    ],
)
def test_a_schedule_agrees(ours, name, arguments, options):
    schedule = pickle.loads(pickle.dumps(ours(0.5, *arguments, **options)))
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.5)
    peak = (0.5,) if name == "OneCycleLR" else ()
    scheduler = getattr(lr_scheduler, name)(optimizer, *peak, *arguments, **options)
    for step in range(20):
        assert schedule(step) == pytest.approx(scheduler.get_last_lr()[0], 1e-12)
        optimizer.step()
        scheduler.step()
    assert schedule(10**6) >= 0


@pytest.mark.parametrize("decay", [None, 0.8])
@pytest.mark.parametrize("use_buffers", [False, True])
def test_an_average_of_weights_agrees(decay, use_buffers):
    ours, theirs = pair("BatchNorm1d", 3)
    own = optim.AveragedModel(ours, decay=decay, use_buffers=use_buffers)
    rule = swa_utils.get_ema_avg_fn(decay) if decay else lambda a, b, n: a + (b - a) / (n + 1)
    their = swa_utils.AveragedModel(theirs, avg_fn=rule, use_buffers=use_buffers)
    optimizer = torch.optim.SGD(theirs.parameters(), 0.1)
    for _ in range(4):
        theirs(torch.tensor(X)).pow(3).sum().backward()
        optimizer.step()
        ours.load_state_dict(theirs.state_dict())
        own.update_parameters(ours)
        their.update_parameters(theirs)
    assert list(own.state_dict()) == list(their.state_dict())
    assert_close(own.eval()(X), their.eval()(torch.tensor(X)).detach(), 1e-7)


def test_an_average_of_half_precision_weights_moves():
    model = nn.PReLU(init=1, dtype=frit.bfloat16)
    average = optim.AveragedModel(model, decay=0.999)
    for _ in range(301):
        average.update_parameters(model)
        model.weight = 2.0
    assert average.module.weight.item() == pytest.approx(2 - 0.999**300, 1e-4)


def stepped(optimizer):
    return optimizer.step(frit.backward(frit.sum(optimizer.param_groups[0]["params"][0])))


def with_update(update):
    return type("Mine", (Updating,), {"update": update})([nn.Parameter(normal(2))])


LAYER = nn.Linear(2, 2)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: optim.Muon(LAYER.parameters()), r"'bias' has shape \(2,\)"),
        (lambda: optim.Muon([LAYER.weight], adjust_lr_fn="x"), "adjust_lr_fn"),
        (lambda: optim.Muon([LAYER.weight], ns_coefficients=(1, 2)), "three numbers"),
        (lambda: optim.RMSprop(LAYER.parameters(), alpha=2), "alpha"),
        (lambda: optim.RMSprop([{"params": LAYER.parameters(), "centred": True}]), "centred"),
        (lambda: optim.Adafactor(LAYER.parameters(), d=0.5), "d must"),
        (lambda: stepped(optim.LBFGS(LAYER.parameters())), "closure"),
        (lambda: optim.LBFGS(LAYER.parameters()).step(lambda: 1.0), "return the loss"),
        (lambda: optim.LBFGS([{"params": [p]} for p in LAYER.parameters()]), "one group"),
        (lambda: optim.one_cycle(0.1, 10, pct_start=2), "pct_start"),
        (lambda: optim.step_decay(0.1, 0), "step_size"),
        (lambda: optim.AveragedModel(LAYER, decay=2), "decay"),
        (lambda: optim.AveragedModel(LAYER).update_parameters(nn.Linear(2, 3)), "weight"),
        (lambda: stepped(with_update(lambda *_: None)), "must return the new value"),
        (
            lambda: stepped(with_update(lambda _, x, g, state, o: state.update(all=[]) or x)),
            "'all'",
        ),
    ],
)
def test_a_mistake_is_named(call, text):
    with pytest.raises(frit.Error, match=text):
        call()
