"""The classes that are written from the C++ layers behave as ordinary Python ones."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import frit
from frit import nn, optim
from support import assert_same, normal

NAMES = [
    *("Linear", "Embedding", "Dropout", "Flatten", "ReLU", "LeakyReLU", "GELU", "SiLU"),
    *("LayerNorm", "RMSNorm", "GroupNorm", "BatchNorm1d", "Conv2d", "ConvTranspose1d"),
    *("ReLU6", "PReLU", "ELU", "SELU", "Mish", "Hardswish", "Hardsigmoid", "Softplus", "GLU"),
    *("Softmax", "LogSoftmax"),
    *("MaxPool2d", "AvgPool2d", "MultiheadAttention"),
    *("MaxPool3d", "AvgPool3d", "AdaptiveMaxPool1d", "AdaptiveAvgPool3d", "BatchNorm3d"),
    *("InstanceNorm2d", "Dropout2d", "PixelShuffle", "PixelUnshuffle", "Unfold", "Fold"),
    *("RNNCell", "GRUCell", "LSTMCell", "Unflatten", "TransformerEncoder", "TransformerDecoder"),
    *(name for name in dir(nn) if name.endswith("Loss")),
]
OPTIMIZERS = ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adafactor", "Muon", "LBFGS"]


@pytest.mark.parametrize("name", [*NAMES, *OPTIMIZERS])
def test_a_signature_has_pytorchs_names_order_and_defaults(name):
    ours, theirs = (nn, torch.nn) if name in NAMES else (optim, torch.optim)
    own, their = (inspect.signature(getattr(each, name)).parameters for each in (ours, theirs))
    assert [(key, each.default) for key, each in own.items()] == [
        (key, each.default) for key, each in their.items() if key in own
    ]
    assert getattr(ours, name).__doc__


@pytest.mark.parametrize("name", [name for name in dir(nn.init) if name[0] != "_"])
def test_an_initialiser_has_pytorchs_defaults(name):
    own, their = (inspect.signature(getattr(each.init, name)).parameters for each in (nn, torch.nn))
    assert [(key, each.default) for key, each in own.items()] == [
        (key, each.default) for key, each in their.items() if key in own
    ]


# tests/nn/tree_test.cpp expects the same text in C++.
def test_the_outline_shows_the_settings():
    conv = nn.Conv2d(1, 2, (3, 5), padding="same")
    rest = nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.GELU(), nn.LayerNorm(4), nn.ReLU()
    parts = {"body": nn.Sequential(conv, *rest), "attention": nn.MultiheadAttention(4, 2)}
    assert repr(nn.ModuleDict(parts)).splitlines() == [
        "ModuleDict(",
        "  (body): Sequential(",
        "    (0): Conv2d(in_channels=1, out_channels=2, kernel_size=(3, 5), stride=1, "
        "padding='same', dilation=1, groups=1, padding_mode='zeros')",
        "    (1): BatchNorm2d(num_features=2, eps=1e-05, momentum=0.1, track_running_stats=True)",
        "    (2): MaxPool2d(kernel_size=2, padding=0, dilation=1, return_indices=False, "
        "ceil_mode=False)",
        "    (3): GELU(approximate='none')",
        "    (4): LayerNorm(normalized_shape=4, eps=1e-05)",
        "    (5): ReLU()",
        "  )",
        "  (attention): MultiheadAttention(",
        "    embed_dim=4, num_heads=2, dropout=0.0, add_zero_attn=False, batch_first=False",
        "    (out_proj): Linear(in_features=4, out_features=4)",
        "  )",
        ")",
    ]


def test_each_call_reads_its_own_layers_attributes():
    x, layer = frit.asarray(normal(1, 8)), nn.Conv1d(1, 1, 2, stride=[1])
    layer(x)
    layer.stride[0] = 3
    assert_same(layer(x), frit.conv1d(x, layer.weight, layer.bias, 3))
    plain = nn.Conv1d(1, 1, 2, bias=False)
    assert_same(plain(x), frit.conv1d(x, plain.weight))


def test_a_computed_weight_keeps_its_gradient():
    class Scaled(nn.Linear):
        weight = property(lambda self: 3 * vars(self)["weight"])

    layer = Scaled(2, 1)
    gradients = frit.backward(frit.sum(layer(frit.ones(2))))
    assert gradients[layer.parameters()[0]].tolist() == [[3, 3]]


def test_a_layer_may_be_called_while_another_of_its_class_is_being_read():
    inner = nn.Linear(1, 2, bias=False)

    class Outer(nn.Linear):
        bias = property(lambda self: inner(frit.ones(1)))

    outer, x = Outer(3, 2), frit.ones(3)
    assert_same(outer(x), nn.linear(x, outer.weight, inner.weight[:, 0]))


def test_threads_do_not_see_each_others_settings():
    def run(slope):
        layer = nn.LeakyReLU(slope)
        return {layer(frit.asarray(-1.0)).item() for _ in range(100)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(1, 5))) == [{-1}, {-2}, {-3}, {-4}]


def test_a_call_keeps_no_tensor_alive():
    frit.eval(nn.LayerNorm(4)(frit.ones(4)))
    before = frit.stats().bytes_in_use
    layer = nn.Linear(300, 300)
    frit.eval(layer(frit.ones(300)))
    del layer
    assert frit.stats().bytes_in_use - before < 10_000


@pytest.mark.parametrize(
    "path", ["_layers.Lambda", "_norms.RMSNorm", "_spatial.Conv2d", "_attention.RotaryEmbedding"]
)
def test_a_pickle_finds_a_class_where_it_used_to_be(path):
    module, name = path.split(".")
    assert pickle.loads(f"cfrit.nn.{module}\n{name}\n.".encode()) is getattr(nn, name)


def test_a_pickle_from_before_an_argument_was_added_has_its_default():
    layer, x = nn.MaxPool1d(2), frit.asarray([[1.0, 3.0, 2.0, 0.0]])
    del layer.dilation, layer.return_indices
    assert pickle.loads(pickle.dumps(layer))(x).tolist() == [[3, 2]]
