"""Random things are done to a small model and to its twin in PyTorch. The weights must agree.

frit may raise where PyTorch goes on, but seldom, and only with a cause that the program gave it.
"""

import collections
import copy
import pickle

import numpy as np
import pytest
import torch

import frit
from frit import nn, optim
from support import FULL

NAMES = ("a.weight", "a.bias", "b.weight", "b.bias", "c.weight", "c.bias", "gain")
OPTIMISERS = [
    ("SGD", {"lr": 0.05}),
    ("SGD", {"lr": 0.05, "momentum": 0.5, "dampening": 0.25, "weight_decay": 0.1}),
    ("Adam", {"lr": 0.05, "eps": 1e-3, "amsgrad": True}),
    ("AdamW", {"lr": 0.05, "eps": 1e-3, "weight_decay": 0.1}),
]


def build(library, order):
    model = library.Module()
    for name in order:
        setattr(model, name, library.Linear(3, 3))
    model.gain = library.Parameter(torch.ones(3))
    return model.to(frit.float64 if library is nn else torch.float64)


def owner_of(model, path):
    layer, _, name = path.rpartition(".")
    return getattr(model, layer) if layer else model, name


def part(model, path):
    return getattr(*owner_of(model, path))


def loss_of(library, model, x, skips_b):
    hidden = library.tanh(model.a(x))
    hidden = hidden if skips_b else library.tanh(model.b(hidden))
    return library.mean((model.c(hidden) * model.gain - x) ** 2)


class Twins:
    """Each action does the same to both."""

    def __init__(self, seed, folder):
        self.random, self.path = np.random.default_rng(seed), folder / "run.safetensors"
        self.kind, self.options = OPTIMISERS[seed % len(OPTIMISERS)]
        self.ours, self.theirs = build(nn, "abc"), build(torch.nn, "abc")
        self.log, self.ties, self.is_replaced = [], [], False
        self.load()
        self.start_optimisers()

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def both(self):
        path = self.pick(NAMES)
        return path, part(self.ours, path), part(self.theirs, path)

    def make_optimiser(self, library, model):
        parameters = list(model.parameters())
        groups = [{"params": [x for x in parameters if x.ndim == rank]} for rank in (1, 2)]
        return getattr(library, self.kind)(groups, **self.options)

    def start_optimisers(self):
        self.own = self.make_optimiser(optim, self.ours)
        self.their = self.make_optimiser(torch.optim, self.theirs)
        self.is_stale = self.is_replaced = False

    # PyTorch's edits give `.data` other memory, so that its backward pass sees the old values.
    def edit(self, twin, value):
        twin.data = torch.as_tensor(value).clone()

    def set(self):
        path, x, twin = self.both()
        value = self.random.standard_normal(x.shape)
        match self.random.integers(3):
            case 0:
                x.set(value)
            case 1:
                x.data = frit.asarray(value)
            case _:
                setattr(*owner_of(self.ours, path), value)
        self.edit(twin, value)

    def set_item(self):
        _, x, twin = self.both()
        x[1] = 0.25
        self.edit(twin, twin.data.index_fill(0, torch.tensor(1), 0.25))

    def scale(self):
        _, x, twin = self.both()
        with frit.no_grad():
            x *= 0.5
        self.edit(twin, twin.data * 0.5)

    def clamp(self):
        _, x, twin = self.both()
        x.set(frit.clip(x, -0.5, 0.5))
        self.edit(twin, twin.data.clamp(-0.5, 0.5))

    def load(self):
        state = {x: self.random.standard_normal(tuple(x.shape)) for x in self.theirs.parameters()}
        self.ours.load_state_dict({path: state[part(self.theirs, path)] for path in NAMES})
        for twin, value in state.items():
            self.edit(twin, value)

    def freeze_and_thaw(self):
        _, x, _ = self.both()
        before = x.requires_grad
        x.requires_grad = False
        x.requires_grad = before

    def freeze_or_thaw(self):
        path, x, twin = self.both()
        if path != "gain":  # So that the loss has a gradient.
            x.requires_grad = twin.requires_grad = not twin.requires_grad

    def set_option(self):
        options = {"lr": [0.0, 0.02, 0.1], "weight_decay": [0, 0.2], "maximize": [False, True]}
        if self.kind == "SGD":
            options |= {"momentum": [0, 0.5, 0.9], "dampening": [0, 0.5]}
        else:
            options |= {"betas": [(0.5, 0.9), (0.9, 0.99)], "eps": [1e-3, 0.1]}
        key, number = self.pick(list(options)), self.random.integers(2)
        value = self.pick(options[key])
        self.own.param_groups[number][key] = self.their.param_groups[number][key] = value

    def tie(self):
        first, second = self.random.permutation(["a.weight", "b.weight", "c.weight"])[:2]
        self.ties.append((first, second))
        for model in (self.ours, self.theirs):
            setattr(*owner_of(model, first), part(model, second))
        self.is_stale = True  # The optimisers hold a parameter that the models do not.

    def replace(self):
        value = self.random.standard_normal(3)
        self.ours.a.bias = nn.Parameter(value)
        self.theirs.a.bias = torch.nn.Parameter(torch.tensor(value))
        self.is_stale = self.is_replaced = True

    def copy(self):
        duplicate = self.pick([copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
        self.ours, self.own = duplicate((self.ours, self.own))

    def resume(self):
        """Into a model that declares its layers in any order. PyTorch's run is never broken."""
        if self.is_stale:
            self.start_optimisers()
        model = build(nn, self.random.permutation(list("abc")))
        for first, second in self.ties:
            setattr(*owner_of(model, first), part(model, second))
        for path in NAMES:
            part(model, path).requires_grad = part(self.ours, path).requires_grad
        optimizer = self.make_optimiser(optim, model)
        if self.random.random() < 0.5:
            nn.save_checkpoint(self.path, self.ours, self.own)
            nn.load_checkpoint(self.path, model, optimizer)
        else:
            optimizer.load_state_dict(self.own.state_dict())
            model.load_state_dict(self.ours.state_dict())
        self.ours, self.own = model, optimizer

    EDITS = (set, set_item, scale, clamp, load, freeze_and_thaw)

    def act(self, actions):
        action = self.pick(actions)
        self.log.append(action.__name__)
        action(self)

    def maybe_act(self, actions):
        if self.random.random() < 0.3:
            self.act(actions)

    def gradients(self):
        total = frit.Gradients()
        self.theirs.zero_grad()
        self.their.zero_grad()
        for _ in range(self.pick([1, 1, 2, 3])):
            x, skips_b = self.random.standard_normal((4, 3)), self.random.random() < 0.2
            loss = loss_of(frit, self.ours, frit.asarray(x), skips_b)
            loss_of(torch, self.theirs, torch.tensor(x), skips_b).backward()
            # PyTorch is done, so this is the gradient at the values that the forward pass saw.
            self.maybe_act(self.EDITS)
            total += frit.backward(loss)
            self.maybe_act(self.EDITS)
        return total

    def step(self):
        gradients = self.gradients()
        self.maybe_act([Twins.freeze_or_thaw, Twins.set_option])
        for twin in self.theirs.parameters():
            if not twin.requires_grad:
                twin.grad = None  # PyTorch would step it all the same.
        if self.random.random() < 0.3:
            nn.clip_grad_norm(gradients, self.ours.parameters(), 0.5)
            torch.nn.utils.clip_grad_norm_(self.theirs.parameters(), 0.5)
        for _ in range(2 if self.random.random() < 0.1 else 1):
            self.own.step(gradients)
            self.their.step()

    ACTIONS = (
        *EDITS,
        *[step] * 12,
        *[freeze_or_thaw, set_option, copy, resume] * 2,
        tie,
        replace,
    )

    def check(self):
        state = self.ours.state_dict()
        for key, value in self.theirs.state_dict().items():
            np.testing.assert_allclose(state[key], value, 1e-7, 1e-9, err_msg=f"{key} {self.log}")


@pytest.mark.parametrize("first_seed", range(0, 2000 if FULL else 40, 20))
def test_random_training_programs_agree_with_pytorch(first_seed, tmp_path):
    outcomes = collections.Counter()
    for seed in range(first_seed, first_seed + 20):
        twins = Twins(seed, tmp_path)
        for _ in range(30):
            try:
                twins.act(Twins.ACTIONS)
                outcomes["done"] += 1
            except ValueError as error:
                if not twins.is_replaced or "has replaced 'bias'" not in str(error):
                    raise AssertionError(f"seed {seed}: {twins.log}") from error
                outcomes["refused"] += 1
                twins.start_optimisers()
            twins.check()
    assert outcomes["refused"] < outcomes["done"] / 15
