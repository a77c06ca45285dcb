"""A kernel or an element function sees what it captures as that is at each call."""

import functools
import types

import numpy as np
import pytest

import frit
from frit import kernel, nn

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


def test_nothing_is_recorded_again_while_its_captures_stand():
    recordings, options = [], types.SimpleNamespace(factor=2.0, unused=0)

    @frit.elementwise
    def scale(x):
        recordings.append(x.dtype)
        return x * options.factor

    for turn in range(3):
        options.factor, options.unused = float("2"), turn
        assert scale(frit.ones(())).item() == 2
    assert len(recordings) == 1
