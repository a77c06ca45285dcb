"""A kernel or an element function sees what it captures as that is at each call."""

import array
import collections
import functools
import types

import numpy as np
import pytest
import torch

import frit
from frit import _captures, kernel, nn

FACTOR = 2.0


def times_factor(x):
    return x * FACTOR


def as_element_function(f):
    return frit.elementwise(f)


def as_kernel(f):
    def body(x, out):
        out[0] = f(x[0])

    whole = kernel.define(body)
    return lambda x: whole(x, outputs=x)


def as_custom_op(f):
    def body(x, out):
        out[0] = f(x[0])

    return frit.CustomOp("scale", frit.zeros_like, kernel=kernel.define(body))


def as_helper(f):
    return as_kernel(frit.elementwise(f))


class Scaler:
    factor = 2.0

    @property
    def current(self):
        return self.factor

    def scale(self, x):
        return x * self.current


class Slotted:
    __slots__ = ("factor",)


def in_closure(_):
    factor = 2.0

    def change():
        nonlocal factor
        factor = 5.0

    return lambda x: x * factor, change


def in_global(monkeypatch):
    return lambda x: times_factor(x), lambda: monkeypatch.setitem(globals(), "FACTOR", 5.0)


def in_attribute(_):
    scaler = Scaler()
    return scaler.scale, lambda: setattr(scaler, "factor", 5.0)


def in_slot(_):
    inner = Slotted()
    inner.factor = 2.0
    outer = types.SimpleNamespace(inner=inner)
    return lambda x: x * outer.inner.factor, lambda: setattr(inner, "factor", 5.0)


def in_item(_):
    options = {"factors": [2.0]}
    f = functools.partial(lambda given, x: x * given["factors"][0], options)
    return f, lambda: options["factors"].__setitem__(0, 5.0)


def in_array(_):
    factors = np.array([2.0])
    return lambda x: x * float(factors[0]), lambda: factors.fill(5)


def in_tensor(_):
    factors = frit.asarray([2.0])
    return lambda x: x * factors[0], lambda: factors.__setitem__(0, 5.0)


def in_large_array(_):
    factors = np.full(5000, 2.0)
    return lambda x: x * float(factors[-1]), lambda: factors.__setitem__(-1, 5.0)


def in_large_tensor(_):
    factors = frit.full(5000, 2.0, dtype=frit.bfloat16)
    return lambda x: x * factors[-1].item(), lambda: factors.__setitem__(-1, 5.0)


def in_static_method(_):
    class Settings:
        factor = 2.0

        @staticmethod
        def current():
            return Settings.factor

    return lambda x: x * Settings.current(), lambda: setattr(Settings, "factor", 5.0)


def in_option_of_layer(_):
    layer = nn.LeakyReLU(2.0)
    return lambda x: -layer(-x), lambda: setattr(layer, "negative_slope", 5.0)


def in_own_getitem(_):
    class Config:
        factor = 2.0

        def __getitem__(self, key):
            return getattr(self, key)

    config = Config()
    return lambda x: x * config["factor"], lambda: setattr(config, "factor", 5.0)


def in_other_mapping(_):
    options = collections.UserDict(factor=2.0)
    return lambda x: x * options["factor"], lambda: options.update(factor=5.0)


def in_set(_):
    flags = {"small"}
    return lambda x: x * (2 if "small" in flags else 5), flags.clear


def in_other_array(_):
    factors = array.array("d", [2.0])
    return lambda x: x * factors[0], lambda: factors.__setitem__(0, 5.0)


def in_shape(_):
    table = np.zeros(2)
    return lambda x: x * table.shape[0], lambda: table.resize(5, refcheck=False)


def in_forward(_):
    class Scale(nn.Module):
        def forward(self, x):
            return x * self.settings.factor

    model = nn.Sequential(Scale())
    model[0].settings = types.SimpleNamespace(factor=2.0)
    return lambda x: model(x), lambda: setattr(model[0].settings, "factor", 5.0)


def in_method_of_base(_):
    class Derived(Scaler):
        def scale(self, x):
            return super().scale(x)

    scaler = Derived()
    return scaler.scale, lambda: setattr(scaler, "factor", 5.0)


def in_absent_attribute(_):
    options = types.SimpleNamespace()
    return lambda x: x * getattr(options, "factor", 2.0), lambda: setattr(options, "factor", 5.0)


def in_large_item(_):
    tables = {"factors": np.full(5000, 2.0)}
    return lambda x: x * float(tables["factors"][0]), lambda: tables["factors"].fill(5)


def in_loaded_buffer(_):
    model = nn.Module()
    model.factor = nn.Buffer(frit.asarray(2.0))
    return lambda x: x * model.factor, lambda: model.load_state_dict({"factor": frit.asarray(5.0)})


PLACES = [value for name, value in globals().items() if name.startswith("in_")]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("make", [as_element_function, as_kernel, as_custom_op, as_helper])
def test_a_change_takes_effect(make, place, monkeypatch):
    f, change = place(monkeypatch)
    op, x = make(f), frit.asarray([3.0])
    assert op(x).item() == 6
    change()
    assert op(x).item() == 15


def test_a_change_within_a_constant_takes_effect():
    @kernel.define
    def scale(x, out, *, scaler):
        out[0] = scaler.scale(x[0])

    scaler, x = Scaler(), frit.asarray([3.0])
    assert scale(x, outputs=x, scaler=scaler).item() == 6
    scaler.factor = 5.0
    assert scale(x, outputs=x, scaler=scaler).item() == 15


def test_nothing_is_traced_again_while_its_captures_stand():
    traces, options = [], types.SimpleNamespace(factor=2.0, unused=0)

    @frit.elementwise
    def scale(x):
        traces.append(x.dtype)
        return x * options.factor

    for turn in range(3):
        options.factor, options.unused = float("2"), turn
        assert scale(frit.ones(())).item() == 2
    assert len(traces) == 1


@pytest.mark.parametrize("read", ["table.shape[0]", "len(table)", "near['count']", "len(several)"])
def test_an_array_is_not_compared_for_the_sake_of_its_shape_or_its_neighbour(read):
    traces, table = [], frit.ones((4, 1000))
    names = {"table": table, "near": {"count": 4, "data": table}, "several": [table] * 4}
    scale = frit.elementwise(
        eval(f"lambda x: note(1) or x * {read}", names | {"note": traces.append})
    )
    for _ in range(3):
        table[0] += 1
        assert scale(frit.ones(())).item() == 4
    assert len(traces) == 1


def test_the_search_does_not_spread_through_another_library():
    layer, places = torch.nn.LeakyReLU(2.0), []
    for read in (lambda: layer.negative_slope, lambda: [layer]):
        places.append(len(_captures._Search((read,)).found))
    assert max(places) < 50
