"""`bitcast`, on tensors and in kernels."""

import itertools

import numpy as np
import pytest

import frit
from frit import kernel
from support import assert_same, dtype_named, launches, sample
from support.each_device import everywhere, on

SIZES = [
    ["bool", "int8", "uint8"],
    ["int16", "uint16", "float16", "bfloat16"],
    ["int32", "uint32", "float32"],
    ["int64", "uint64", "float64", "complex64"],
]


@everywhere
@pytest.mark.parametrize("names", SIZES, ids=lambda names: names[1])
def test_it_gives_what_numpy_sees_in_the_same_memory(device, names):
    names = [name for name in names if (name, device.kind) != ("float64", "metal")]
    arrays = {name: sample(np.random.default_rng(1), (3, 11), name) for name in names}
    for source, target in itertools.product(names, repeat=2):
        x = arrays[source]
        expected = x != 0 if target == "bool" else x.view(arrays[target].dtype)
        assert_same(frit.bitcast(on(device, x).T, dtype_named(target)), expected.T)


@everywhere
@pytest.mark.parametrize("half", [frit.float16, frit.bfloat16], ids=str)
def test_every_pattern_survives_a_half_type(device, half):
    @kernel.define
    def recast(x, out):
        out[kernel.global_index()] = frit.bitcast(x[kernel.global_index()], out.dtype)

    patterns = np.arange(2**16, dtype=np.uint16)
    bits = on(device, patterns)
    assert_same(frit.bitcast(frit.bitcast(bits, half), frit.uint16), patterns)
    for stored in (frit.bitcast(bits, half), recast(bits, outputs=frit.zeros(2**16, dtype=half))):
        frit.eval(stored)
        assert_same(frit.bitcast(stored, frit.uint16), patterns)
        assert_same(recast(stored, outputs=bits), patterns)


def test_it_fuses_and_serves_in_element_functions():
    def exponent(x):
        return (frit.bitcast(x * 2, frit.int32) >> 23) - 127

    x = frit.asarray([0.5, 5.0, 1024.0])
    for found in (exponent(x), frit.elementwise(exponent)(x), frit.vmap(exponent)(x)):
        assert launches(found) == 1
        assert found.tolist() == [0, 3, 11]


@pytest.mark.parametrize("between", [frit.float32, frit.int32])
def test_no_gradient_flows_through_it(between):
    def f(x):
        return x * frit.bitcast(frit.bitcast(x, between), frit.float32)

    for each in (f, frit.elementwise(f), frit.checkpoint(f)):
        assert frit.grad(each)(frit.asarray(3.0)) == 3


def test_the_sizes_must_agree():
    with pytest.raises(TypeError, match=r"bitcast: float32 has 32 bits and int64 has 64\..*astype"):
        frit.bitcast(frit.ones(2), frit.int64)
