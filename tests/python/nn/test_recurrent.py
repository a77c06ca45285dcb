"""Recurrent layers and their cells against PyTorch's."""

import copy

import numpy as np
import pytest
import torch
from torch.nn.utils import rnn

import frit
from frit import nn
from support import assert_close, assert_same, gpus, is_real_cuda, normal, read
from support.twin_layers import check, doubles, pair

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")

KINDS = ["RNN", "GRU", "LSTM"]
OPTIONS = [
    *((kind, {}) for kind in KINDS),
    *((kind, {"num_layers": 2, "bidirectional": True, "batch_first": True}) for kind in KINDS),
    ("RNN", {"nonlinearity": "relu", "bias": False}),
    ("GRU", {"num_layers": 3, "bias": False}),
    ("LSTM", {"num_layers": 2, "proj_size": 2, "bidirectional": True}),
]


class WithState(nn.Module):
    """Takes the state's parts one by one."""

    def __init__(self, layer, **options):
        self.layer, self.options = layer, options

    def forward(self, x, *state):
        return self.layer(x, state if len(state) == 2 else state[0], **self.options)


class Packing(torch.nn.Module):
    def __init__(self, layer, lengths=None):
        super().__init__()
        self.layer, self.lengths = layer, lengths

    def forward(self, x, *state):
        state = state if len(state) == 2 else state[0]
        if self.lengths is None:
            return self.layer(x, state)
        first = self.layer.batch_first
        y, last = self.layer(rnn.pack_padded_sequence(x, self.lengths, first, False), state)
        return rnn.pad_packed_sequence(y, first, total_length=5)[0], last


def state_for(layer, *batch):
    sweeps = layer.num_layers * (1 + layer.bidirectional)
    widths = [layer.proj_size or 4, 4] if isinstance(layer, nn.LSTM) else [4]
    return [doubles(sweeps, *batch, width, seed=5 + i) for i, width in enumerate(widths)]


@pytest.mark.parametrize(("kind", "options"), OPTIONS)
def test_a_layer_agrees(kind, options):
    ours, theirs = pair(kind, 2, 4, **options)
    x, lengths = doubles(*((3, 5) if ours.batch_first else (5, 3)), 2), [2, 4, 1]
    check(ours, theirs, x)
    check(WithState(ours), Packing(theirs), doubles(5, 2), *state_for(ours))
    check(WithState(ours, lengths=lengths), Packing(theirs, lengths), x, *state_for(ours, 3))


@pytest.mark.parametrize("kind", KINDS)
def test_a_cell_agrees(kind):
    ours, theirs = pair(f"{kind}Cell", 2, 4)
    check(ours, theirs, doubles(2))
    state = [doubles(3, 4, seed=i + 1) for i in range(1 + (kind == "LSTM"))]
    check(WithState(ours), Packing(theirs), doubles(3, 2), *state)
    check(*pair(f"{kind}Cell", 2, 4, bias=False), doubles(3, 2))


@pytest.mark.parametrize("kind", KINDS)
def test_a_layer_has_the_bits_of_its_cell_and_of_one_sequence_alone(kind):
    layer, cell, x = getattr(nn, kind)(3, 20), getattr(nn, f"{kind}Cell")(3, 20), normal(6, 5, 3)
    cell.load_state_dict({name[:-3]: each for name, each in layer.state_dict().items()})
    whole, state = read(layer(x)[0]), None
    for step in range(6):
        state = cell(x[step], state)
        assert_same(state[0] if kind == "LSTM" else state, whole[step])
    with frit.no_grad():
        assert_same(layer(x[:, 2])[0], whole[:, 2])


def test_what_lies_past_a_length_is_not_read():
    layer, x = nn.LSTM(2, 3, bidirectional=True), normal(4, 2, 2)
    spoiled = x.copy()
    spoiled[1:, 0], spoiled[:, 1] = np.nan, np.inf

    def gradient(given):
        output, (hidden, _) = layer(given, lengths=[1, 0])
        assert not frit.any(hidden[:, 1])
        return frit.backward(frit.sum(output) + frit.sum(hidden))[layer.weight_ih_l0_reverse]

    assert_same(gradient(spoiled), read(gradient(x)))


@pytest.mark.parametrize("kind", KINDS)
def test_it_goes_through_every_transform(kind):
    (ours, theirs), x = pair(kind, 2, 3), doubles(4, 2)

    def loss(y):
        return (ours(y)[0] ** 2).sum()

    expected = torch.autograd.functional.hessian(
        lambda y: (theirs(y)[0] ** 2).sum(), torch.tensor(x)
    )
    assert_close(frit.hessian(loss)(frit.asarray(x)), expected.numpy(), 1e-9)
    ours.requires_grad_(False)
    gradient = read(frit.grad(loss)(x))
    assert_close(frit.jacfwd(loss)(frit.asarray(x)), gradient, 1e-10)
    assert_close(frit.grad(frit.checkpoint(loss))(x), gradient, 1e-10)
    assert_close(frit.vmap(frit.grad(loss))(np.stack([x, x]))[1], gradient, 1e-10)
    assert_close(
        frit.grad(lambda y: frit.vmap(loss)(y).sum())(np.stack([x, x]))[1], gradient, 1e-10
    )


def test_a_half_precision_state_is_carried_in_float32():
    layer = nn.LSTM(1, 1, dtype=frit.bfloat16)
    for each in layer.parameters():
        nn.init.zeros_(each)
    layer.bias_ih_l0 = [30.0, 30, 30, 0]  # Each step adds 1 to the cell.
    output, (_, cell) = layer(frit.zeros((1024, 1), frit.bfloat16))
    assert (output.dtype, cell.dtype, cell.item()) == (frit.bfloat16, frit.bfloat16, 1024)


def test_dropout_falls_between_layers_and_only_in_training():
    layer, x = nn.GRU(2, 8, 2, dropout=0.5), normal(5, 2)
    (first, state), (second, other) = layer(x), layer(x)
    assert frit.all(first != 0)
    assert frit.any(first != second)
    assert frit.all(state[0] == other[0])
    assert frit.all(layer.eval()(x)[0] == layer(x)[0])


def test_no_steps_and_no_sequences():
    layer = nn.GRU(2, 3)
    output, state = layer(frit.ones((0, 4, 2)), frit.ones((1, 4, 3)))
    assert (output.shape, frit.all(state == 1).item()) == ((0, 4, 3), True)
    assert layer(frit.ones((5, 0, 2)))[0].shape == (5, 0, 3)


@pytest.mark.parametrize("device", gpus(), ids=str)
def test_a_gpu_gives_the_same(device):
    layer, x = nn.LSTM(3, 8, 2, bidirectional=True), frit.asarray(normal(4, 2, 3))

    def gradient(own, given):
        return frit.backward(frit.sum(own(given, lengths=[4, 2])[0]))[own.weight_hh_l0]

    found = gradient(copy.deepcopy(layer).to(device), x.to_device(device))
    (assert_close if is_real_cuda(device) else assert_same)(found, read(gradient(layer, x)))


def deepened():
    layer = nn.GRU(2, 3)
    layer.num_layers = 2
    return layer


X = frit.ones((5, 4, 2))


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: nn.LSTM(3, 3)(X), r"\(length, batch, 3\).*not \(5, 4, 2\)"),
        (lambda: nn.GRU(2, 3)(X, frit.ones((4, 3))), r"hidden state must have shape \(1, 4, 3\)"),
        (lambda: nn.LSTM(2, 3)(X, frit.ones((1, 4, 3))), r"pair \(h, c\)"),
        (lambda: nn.GRU(2, 3)(X, (X, X)), "Only an LSTM"),
        (lambda: nn.GRU(2, 3)(X, lengths=[1, 2, 3, 6]), "from 0 to 5, and one is 6"),
        (lambda: nn.GRU(2, 3)(X, lengths=[1, 2]), "each of the 4 sequences"),
        (lambda: nn.GRU(2, 3)(X, lengths=[1.0] * 4), "must be integers"),
        (lambda: nn.GRU(2, 3)(X.astype(frit.int32)), "floating-point"),
        (lambda: nn.LSTM(2, 3, proj_size=3), "proj_size"),
        (lambda: nn.RNN(2, 0), "hidden_size"),
        (lambda: nn.RNN(2, 2, 10**9), "num_layers"),
        (lambda: nn.RNN(2, 3, nonlinearity="gelu"), "nonlinearity"),
        (lambda: nn.LSTMCell(2, 3)(X), r"\(batch, 2\)"),
        (lambda: deepened()(X), "lacks the weights"),
    ],
)
def test_a_mistake_is_named(call, text):
    with pytest.raises(frit.Error, match=text):
        call()


def test_a_state_with_two_rows_is_no_pair():
    check(*pair("GRU", 4, 3, 2), doubles(5, 1, 4), doubles(2, 1, 3))
    check(*pair("RNNCell", 4, 3), doubles(2, 4), doubles(2, 3))
    with pytest.raises(TypeError, match="must be the pair"):
        nn.LSTMCell(4, 3)(frit.zeros(4), frit.zeros((2, 3)))
