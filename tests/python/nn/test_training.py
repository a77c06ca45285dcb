"""Optimisers, clipping, schedules, batches and checkpoints."""

import copy
import pickle

import numpy as np
import pytest
import torch

import frit
from frit import nn, optim
from support import assert_close, assert_same, normal

STARTS = [normal(3, 4, dtype="float64"), normal(5, seed=1, dtype="float64")]


def loss_of(library, parameters, step):
    """The second parameter sits out some steps."""
    used = parameters if step % 3 != 1 else parameters[:1]
    return sum(library.sum(library.sin((step + 1) * each) * each) for each in used)


def both():
    return [nn.Parameter(x) for x in STARTS], [torch.tensor(x).requires_grad_() for x in STARTS]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
        ("SGD", {"lr": 0.1, "momentum": 0.8, "nesterov": True, "maximize": True}),
        ("Adam", {}),
        (
            "Adam",
            {"lr": 0.1, "betas": (0.5, 0.6), "eps": 0.1, "weight_decay": 0.2, "amsgrad": True},
        ),
        ("AdamW", {}),
        ("AdamW", {"lr": 0.1, "weight_decay": 0.5, "maximize": True}),
    ],
)
def test_an_optimiser_agrees_with_pytorchs(name, options):
    ours, theirs = both()
    own, their = (
        getattr(library, name)([{"params": each[:1]}, {"params": each[1], "lr": 0.03}], **options)
        for library, each in ((optim, ours), (torch.optim, theirs))
    )
    for step in range(8):
        if step == 5:
            own.param_groups[1]["lr"] = their.param_groups[1]["lr"] = 0.2
        own.step(frit.backward(loss_of(frit, ours, step)))
        their.zero_grad()
        loss_of(torch, theirs, step).backward()
        their.step()
        for x, y in zip(ours, theirs, strict=True):
            assert_close(x, y.detach().numpy(), 1e-12)
    for number, state in their.state_dict()["state"].items():
        for key, value in state.items():
            assert_close(own.state_dict()[f"state.{number}.{key}"], value.numpy(), 1e-11)


@pytest.mark.parametrize("limit", [0.5, 100.0])
def test_clipping_agrees_with_pytorchs(limit):
    ours, theirs = both()
    gradients = frit.backward(loss_of(frit, ours, 0))
    loss_of(torch, theirs, 0).backward()
    norm = nn.clip_grad_norm(gradients, [*ours, ours[0]], limit)
    assert_close(norm, torch.nn.utils.clip_grad_norm_(theirs, limit).numpy(), 1e-12)
    nn.clip_grad_value(gradients, ours, limit / 4)
    torch.nn.utils.clip_grad_value_(theirs, limit / 4)
    for x, y in zip(ours, theirs, strict=True):
        assert_close(gradients[x], y.grad.numpy(), 1e-12)


def test_schedules_agree_with_pytorchs_and_drive_the_steps():
    schedulers = torch.optim.lr_scheduler
    their = torch.optim.SGD([torch.zeros(1)], 0.4)
    parts = [schedulers.LinearLR(their, 1 / 4, 1, 3), schedulers.CosineAnnealingLR(their, 10, 0.1)]
    scheduler = schedulers.SequentialLR(their, parts, [4])
    x, schedule = nn.Parameter(np.float64(0)), optim.warm_up(4, optim.cosine(0.4, 10, 0.1))
    own = optim.SGD([x], schedule)
    for _ in range(15):
        before = x.item()
        own.step(frit.backward(-x))
        assert x.item() - before == pytest.approx(scheduler.get_last_lr()[0])
        their.step()
        scheduler.step()
    assert schedule(1000) == 0.1


@pytest.mark.parametrize("make", [optim.Adam, optim.AdamW, lambda each: optim.SGD(each, 0.1, 0.9)])
def test_a_step_is_at_most_one_launch_for_each_parameter(make):
    model = nn.Sequential(nn.Linear(30, 40), nn.LayerNorm(40), nn.Linear(40, 3))
    parameters, optimizer = model.parameters(), make(model.parameters())
    for _ in range(3):
        gradients = frit.backward(frit.sum(frit.square(model(normal(7, 30)))))
        frit.eval([gradients[each] for each in parameters])
        before = frit.stats().launches
        optimizer.step(gradients)
        frit.eval(parameters, [x for x in optimizer.state_dict().values() if x.ndim > 0])
        assert 0 < frit.stats().launches - before <= len(parameters)


def test_the_state_of_a_half_parameter_is_float32():
    x = nn.Parameter(frit.ones(3, dtype=frit.float16))
    optimizer = optim.Adam([x], 0.25)
    optimizer.step(frit.backward(frit.sum(x * 1e-4)))  # The gradient's square is below float16.
    assert_same(x, np.full(3, 0.75, np.float16))
    assert optimizer.state_dict()["state.0.exp_avg_sq"].dtype == frit.float32


def test_gradients_of_parts_add_up_to_the_wholes():
    model, x, total = nn.Linear(3, 2), normal(8, 3), frit.Gradients()
    for part in (x[:3], x[3:]):
        total += frit.backward(frit.sum(frit.tanh(model(part))))
    whole = frit.backward(frit.sum(frit.tanh(model(x))))
    for each in model.parameters():
        assert_close(total[each], whole[each])


def test_frozen_parameters_stay_and_the_gradients_of_others_are_refused():
    model = nn.Linear(2, 2)
    model.bias.requires_grad = False
    optimizer, bias = optim.AdamW(model.parameters()), model.bias.data
    gradients = frit.backward(frit.sum(model(normal(3, 2))))
    optimizer.step(gradients)
    assert_same(model.bias, bias)
    with pytest.raises(ValueError, match="none of its parameters has a gradient"):
        optimizer.step(frit.backward(nn.Parameter(1.0) * 2))


def test_a_bad_index_leaves_the_model_usable():
    model = nn.Sequential(nn.Embedding(3, 2), nn.BatchNorm1d(2))
    optimizer, before = optim.SGD(model.parameters()), model.state_dict()
    with pytest.raises(IndexError, match="index 3"):
        optimizer.step(frit.backward(frit.sum(model(frit.arange(3) + 1))))
    for key, value in model.state_dict().items():
        assert_same(value, before[key])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: optim.SGD([]), ValueError, "no parameters"),
        (lambda x: optim.Optimizer([x], {}), TypeError, "only a base class"),
        (lambda x: optim.SGD([x, x]), ValueError, "twice"),
        (lambda x: optim.SGD([x.data]), TypeError, "expected parameters"),
        (lambda x: optim.SGD(nn.ReLU()), TypeError, "expected parameters"),
        (lambda x: optim.SGD([x], -1), ValueError, "lr must be 0 or more"),
        (lambda x: optim.SGD([x], nesterov=True), ValueError, "needs a momentum"),
        (lambda x: optim.Adam([x], betas=(0.9, 1)), ValueError, "betas"),
        (lambda x: optim.Adam([x]).step(x), TypeError, r"frit\.backward"),
        (lambda x: optim.Adam([x]).load_state_dict({}), ValueError, "missing: state.0.exp_avg"),
        (lambda x: nn.Batches((x, [1, 2]), 1), ValueError, "first axis"),
        (lambda x: nn.Batches((x,), 2, drop_last=True), ValueError, "too few"),
        (lambda x: nn.Batches((x,), 2, ranks=2), ValueError, "one seed"),
    ],
)
def test_a_mistake_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call(nn.Parameter([1.0]))


def test_batches_cover_each_epoch_in_a_new_order():
    batches = nn.Batches((np.arange(23), -np.arange(23)), 5, seed=1)
    epochs = [[(x.tolist(), y.tolist()) for x, y in batches] for _ in range(2)]
    for epoch in epochs:
        assert [len(x) for x, _ in epoch] == [5, 5, 5, 5, 3]
        assert sorted(i for x, _ in epoch for i in x) == list(range(23))
        assert all(y == [-i for i in x] for x, y in epoch)
    assert epochs[0] != epochs[1]
    plain = nn.Batches([np.arange(5)], 2, shuffle=False, drop_last=True)
    assert [x.tolist() for (x,) in plain] == [[0, 1], [2, 3]]


def test_ranks_share_each_batch():
    whole, *shares = (
        [x.tolist() for (x,) in nn.Batches((np.arange(11),), 4, seed=1, rank=rank, ranks=ranks)]
        for rank, ranks in ((0, 1), (0, 2), (1, 2))
    )
    assert [a + b for a, b in zip(*shares, strict=True)] == whole


class Run:
    def __init__(self, width=8, examples=21):
        self.model = nn.Sequential(
            nn.Linear(3, width), nn.BatchNorm1d(width), nn.Dropout(), nn.Linear(width, 1)
        )
        self.optimizer = optim.AdamW(self.model[:1].parameters(), optim.cosine(0.1, 20))
        self.optimizer.add_param_group({"params": self.model[1:].parameters(), "lr": 0.01})
        self.batches = nn.Batches((normal(examples, 3), normal(examples, 1, seed=1)), 6)

    def train(self, steps):
        for _ in range(steps):
            x, y = self.batches.next()
            self.optimizer.step(frit.backward(nn.mse_loss(self.model(x), y)))
        return self.state()

    def state(self):
        parts = self.model.state_dict() | self.optimizer.state_dict() | self.batches.state_dict()
        return {key: np.asarray(value).tobytes() for key, value in parts.items()}

    def save(self, path, **options):
        nn.save_checkpoint(path, self.model, self.optimizer, batches=self.batches, **options)

    def load(self, path):
        return nn.load_checkpoint(path, self.model, self.optimizer, batches=self.batches)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    path, unbroken, resumed = tmp_path / "run.safetensors", Run(), Run()
    unbroken.train(6)
    unbroken.optimizer.param_groups[1]["lr"] = 0.02
    unbroken.save(path, metadata={"note": "mine"})
    expected = unbroken.train(9)
    assert resumed.load(path) == {"note": "mine"}
    resumed.save(path)  # Over the file that it came from.
    assert resumed.train(9) == expected


def test_a_copy_of_a_model_with_its_optimiser_goes_on_alike():
    model = nn.Linear(3, 1)
    pairs = [(model, optim.Adam(model.parameters(), 0.1))]
    for step in range(4):
        if step == 2:
            pairs.append(copy.deepcopy(pairs[0]))
        for each, optimizer in pairs:
            optimizer.step(frit.backward(frit.sum(frit.square(each(normal(4, 3))))))
    assert_same(pairs[1][0].weight, model.weight)


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    path, saved = tmp_path / "run.safetensors", Run()
    saved.train(2)
    saved.save(path)
    other_optimizer = Run()
    other_optimizer.optimizer = optim.SGD(other_optimizer.model.parameters())
    for run, text in (
        (Run(width=4), r"0\.weight has shape \(8, 3\), not \(4, 3\)"),
        (Run(examples=22), "same data"),
        (other_optimizer, "unexpected: state.0.exp_avg"),
    ):
        before = run.state(), frit.random.default_generator().state
        with pytest.raises(ValueError, match=text) as caught:
            run.load(path)
        assert str(path) in str(caught.value)
        assert (run.state(), frit.random.default_generator().state) == before
    frit.save(path, saved.model.state_dict())
    with pytest.raises(ValueError, match="use load_state_dict"):
        saved.load(path)


def test_only_a_step_asks_the_schedule(tmp_path):
    model = nn.Linear(1, 1)
    optimizer = optim.SGD(model.parameters(), lr=[0.1].__getitem__)
    optimizer.step(frit.backward(frit.sum(model.bias)))
    nn.save_checkpoint(tmp_path / "run.safetensors", model, optimizer)
    nn.load_checkpoint(tmp_path / "run.safetensors", model, optimizer)
    assert optimizer.steps == 1


def test_schedules_can_be_pickled():
    schedule = pickle.loads(pickle.dumps(optim.warm_up(2, optim.cosine(1.0, 2))))
    assert [schedule(step) for step in range(5)] == pytest.approx([0.5, 1, 1, 0.5, 0])


def test_batches_refuse_a_state_that_would_give_other_batches():
    data = [frit.arange(100)]
    state = nn.Batches(data, 25).state_dict()
    with pytest.raises(ValueError, match="batch size is 25, not 33"):
        nn.Batches(data, 33).load_state_dict(state)
    with pytest.raises(ValueError, match="shuffle on"):
        nn.Batches(data, 25, shuffle=False).load_state_dict(state)
