import numpy as np
import pytest

import frit
from frit import nn
from support import assert_same, normal, run_python, to_numpy
from support.each_device import everywhere, on
from support.quantized import BLOCKS, FORMATS, gguf_values, random_bytes


def blocks(name, rows, columns):
    return random_bytes(np.random.default_rng(0), name, rows, columns)


def steps_and_integers(x):
    runs = x.reshape(len(x), -1, 32)
    steps = np.maximum(abs(runs).max(-1, keepdims=True) / np.float32(127), np.finfo("f4").tiny)
    return steps, np.rint(runs * (1 / steps))


def assert_is_product_of_rounded(result, x, values):
    steps, integers = steps_and_integers(x)
    seen = (integers * steps.astype("f8")).reshape(x.shape)
    bound = 1e-6 * abs(seen).sum(1, keepdims=True) * abs(values).max(1)
    assert (abs(to_numpy(result) - seen @ values.T) <= bound).all()


@pytest.mark.parametrize("name", FORMATS)
def test_it_is_the_product_of_the_rounded_input_whatever_the_batch(name):
    data, x = blocks(name, 75, 768), normal(263, 768)
    q = frit.QuantizedTensor(data, name)
    whole = nn.linear(x, q)
    assert_is_product_of_rounded(whole, x, gguf_values(data, name))
    for rows in (1, 2, 3, 4, 5, 33):
        assert_same(nn.linear(x[-rows:], q), whole[-rows:])
    for columns in (1, 16, 64):
        part = frit.QuantizedTensor(data[-columns:], name)
        assert_same(nn.linear(x[0], part), whole[0, -columns:])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("byte", [0x00, 0x7F, 0x80, 0xFF])
def test_the_largest_integers_do_not_overflow(name, byte):
    data = blocks(name, 32, 256)
    _, length, halves = BLOCKS[name]
    scales = np.isin(np.arange(data.shape[1]) % length, [*halves, *np.add(halves, 1)] or [0])
    data[:, ~scales] = byte
    x = np.array([[1], [-1]], "f4") * np.ones(256, "f4")
    for rows in (x, x[:1], x[1:]):
        result = nn.linear(rows, frit.QuantizedTensor(data, name))
        assert_is_product_of_rounded(result, rows, gguf_values(data, name))


@everywhere
def test_its_bits_are_those_of_the_definition(device):
    data, x = blocks("q4_1", 20, 320), normal(3, 320)
    steps, integers = steps_and_integers(x)
    expected = np.zeros((3, 20), "f4")
    for run, block in enumerate(data.reshape(20, -1, 20).swapaxes(0, 1)):
        scale, offset = block[:, :4].copy().view("f2").astype("f4").T
        dot = integers[:, run] @ np.hstack([block[:, 4:] & 15, block[:, 4:] >> 4]).T
        total = integers[:, run].sum(1, keepdims=True)
        expected = ((dot * scale).astype("f8") * steps[:, run] + expected).astype("f4")
        expected = ((total * steps[:, run]).astype("f8") * offset + expected).astype("f4")
    assert_same(nn.linear(on(device, x), frit.QuantizedTensor(on(device, data), "q4_1")), expected)


def test_every_vector_unit_and_thread_count_gives_the_same_bits():
    code = """
import hashlib, numpy as np, frit
from support import normal
from support.quantized import FORMATS, random_bytes
for name in FORMATS:
    q = frit.QuantizedTensor(random_bytes(np.random.default_rng(0), name, 1100, 512), name)
    results = [frit.nn.linear(normal(rows, 512), q) for rows in (1, 2, 7)] + [frit.dequantize(q)]
    print(name, [hashlib.md5(np.asarray(y)).hexdigest() for y in results])
"""
    expected = run_python(code, OMP_NUM_THREADS="1")
    for unit, threads in [("baseline", "2"), ("avx2", "3"), ("avx512", "5")]:
        assert run_python(code, FRIT_CPU=unit, OMP_NUM_THREADS=threads) == expected


@everywhere
def test_what_is_not_finite_spoils_its_own_row_and_tiny_or_huge_rows_keep_their_digits(device):
    data, x = blocks("q4_0", 9, 64), normal(6, 64)
    x[0, 3], x[1, 40], x[2] = np.nan, -np.inf, 0
    x[3:5] *= np.array([[1e-30], [1e36]], "f4")
    result = nn.linear(on(device, x), frit.QuantizedTensor(on(device, data), "q4_0"))
    assert np.isnan(to_numpy(result)[:2]).all()
    assert_is_product_of_rounded(result[2:], x[2:], gguf_values(data, "q4_0"))


@everywhere
def test_gradients_flow_to_the_input_and_the_bias(device):
    data, x, g = blocks("q6_k", 40, 256), normal(2, 3, 256), normal(2, 3, 40)
    q, values = frit.QuantizedTensor(on(device, data), "q6_k"), gguf_values(data, "q6_k")
    _, pull_back = frit.vjp(lambda x, b: nn.linear(x, q, b), on(device, x), on(device, normal(40)))
    by_x, by_bias = map(to_numpy, pull_back(on(device, g)))
    np.testing.assert_allclose(by_x, g.astype("f8") @ values, atol=1e-3)
    np.testing.assert_allclose(by_bias, g.sum((0, 1)), atol=1e-5)
    _, tangent = frit.jvp(lambda x: nn.linear(x, q), (on(device, x),), (on(device, x),))
    np.testing.assert_allclose(to_numpy(tangent), x.astype("f8") @ values.T, atol=1e-3)


def test_it_takes_views_transforms_and_other_dtypes():
    q = frit.QuantizedTensor(blocks("q8_0", 20, 64), "q8_0")
    whole = np.rint(10 * normal(64, 6))
    x, expected = frit.asarray(whole).T, nn.linear(whole.T.copy(), q)
    assert_same(nn.linear(x, q), expected)
    assert_same(frit.vmap(lambda row: nn.linear(row, q))(x), expected)
    assert_same(frit.checkpoint(lambda y: nn.linear(y, q))(x), expected)
    assert_same(nn.linear(frit.astype(x, frit.int32), q), expected)
    assert_same(nn.linear(frit.astype(x, frit.float16), q), frit.astype(expected, frit.float16))
    assert_same(frit.relu(nn.linear(x, q, frit.ones(20))), np.maximum(to_numpy(expected) + 1, 0))
    assert nn.linear(x[:0], q).shape == (0, 20)
    with pytest.raises(ValueError, match=r"linear: an input of shape \(64, 6\) does not fit"):
        nn.linear(x.T, q)
    with pytest.raises(TypeError, match="linear"):
        nn.linear(x * 1j, q)


@everywhere
def test_an_embedding_gives_the_rows_values(device):
    data = blocks("q4_k", 11, 256)
    q, indices = frit.QuantizedTensor(on(device, data), "q4_k"), [[3, 10, 3], [0, 1, 7]]
    assert_same(nn.embedding(indices, q), gguf_values(data, "q4_k")[np.array(indices)])
    assert nn.embedding([], q).shape == (0, 256)
    with pytest.raises(ValueError, match="padding_idx 11"):
        nn.embedding([0], q, padding_idx=11)
    with pytest.raises(IndexError, match="embedding"):
        frit.eval(nn.embedding([11], q))
