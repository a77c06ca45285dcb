import copy
import pickle

import numpy as np
import pytest

import frit
from support import assert_same, launches, normal, to_numpy
from support.each_device import everywhere, on
from support.quantized import BLOCKS, FORMATS, gguf_values, random_bytes


def weight(name, *shape, device="cpu"):
    """A quantised tensor, and an ordinary one of its values."""
    data = random_bytes(np.random.default_rng(0), name, int(np.prod(shape[:-1])), shape[-1])
    data = data.reshape(*shape[:-1], -1)
    q = frit.QuantizedTensor(frit.asarray(data, device=device), name)
    return q, frit.asarray(gguf_values(data, name), device=device)


def extra_bytes(compute):
    frit.reset_peak_bytes()
    before = frit.stats().peak_bytes
    frit.eval(compute())
    return frit.stats().peak_bytes - before


@everywhere
@pytest.mark.parametrize("name", FORMATS)
def test_any_bytes_give_the_gguf_packages_bits(name, device):
    size, length, _ = BLOCKS[name]
    data = np.random.default_rng(1).integers(0, 256, (3, 4, 2048 // size * length), np.uint8)
    with np.errstate(all="ignore"):
        expected = gguf_values(data, name)
    actual = to_numpy(frit.dequantize(frit.QuantizedTensor(on(device, data), name)))
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


def test_it_knows_its_shape_format_and_size():
    q, values = weight("q4_k", 2, 3, 512)
    assert (q.shape, q.ndim, q.format, q.nbytes) == ((2, 3, 512), 3, "q4_k", 12 * 144)
    assert repr(q) == "QuantizedTensor(shape=(2, 3, 512), format='q4_k')"
    for same in (pickle.loads(pickle.dumps(q)), copy.deepcopy(q), q.to_device("cpu")):
        assert_same(frit.dequantize(same), values)
    assert_same(frit.dequantize(q, frit.float16), frit.astype(values, frit.float16))


def test_a_write_to_its_bytes_or_their_source_does_not_change_it():
    q, values = weight("q8_0", 2, 32)
    source = q.bytes
    other = frit.QuantizedTensor(source, "q8_0")
    source[0] = 0
    assert_same(frit.dequantize(q), values)
    assert_same(frit.dequantize(other), values)


@everywhere
def test_it_fuses_with_what_follows(device):
    q, values = weight("q4_0", 1024, 512, device=device)
    frit.eval(q.bytes, values)
    result = frit.dequantize(q) * 2 > values
    assert extra_bytes(lambda: result) < 1.5 * values.size
    assert_same(result, to_numpy(values) > 0)


def test_it_fuses_with_a_sum_over_each_row():
    q, values = weight("q6_k", 2048, 1024)
    frit.eval(q.bytes, values)
    assert extra_bytes(lambda: frit.sum(frit.dequantize(q) ** 2, axis=1)) < values.size // 4
    assert_same(frit.sum(frit.dequantize(q) ** 2, axis=1), frit.sum(values**2, axis=1))


PRODUCTS = {
    "transposed": lambda w, x: x(5, 512) @ w.T,
    "plain": lambda w, x: x(5, 600) @ w,
    "vector": lambda w, x: x(512) @ w.T,
    "on the left": lambda w, x: w @ x(512, 3),
    "transposed on the left": lambda w, x: w.T @ x(600),
    "batch": lambda w, x: x(2, 70, 512) @ w.T,
    "some rows": lambda w, x: x(5, 512) @ w[40:500:3].T,
    "one row": lambda w, x: x(5, 512) @ w[7],
    "several weights": lambda w, x: x(2, 1, 5, 512) @ frit.reshape(w, (3, 200, 512)).mT,
    "one x for several": lambda w, x: x(5, 200) @ frit.reshape(w, (3, 200, 512)),
    "several on the left": lambda w, x: frit.reshape(w, (3, 200, 512))[::-1, 5:] @ x(512, 3),
    "several transposed on the left": lambda w, x: frit.reshape(w, (3, 200, 512)).mT @ x(200, 3),
    "flipped": lambda w, x: x(5, 600) @ w[::-1],
    "broadcast": lambda w, x: x(2, 5, 600) @ frit.broadcast_to(w, (2, 600, 512)),
    "einsum": lambda w, x: frit.einsum("bk,nk->bn", x(5, 512), w),
    "gradient": lambda w, x: frit.grad(lambda y: frit.sum(frit.sin(y @ w.T)))(x(5, 512)),
    "vmap": lambda w, x: frit.vmap(lambda y: y @ w.T)(x(5, 512)),
    "with a bias": lambda w, x: frit.nn.linear(x(5, 512), w, x(600)),
}


@pytest.mark.parametrize("product", PRODUCTS)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64"])
def test_a_matmul_has_the_bits_of_one_with_the_values(product, dtype):
    dtype = getattr(frit, dtype)
    q, values = weight("q5_k", 600, 512)

    def x(*shape):
        return frit.astype(frit.asarray(normal(*shape)), dtype)

    result = PRODUCTS[product](frit.dequantize(q, dtype), x)
    if dtype == frit.float32:
        assert "dequantize" not in frit.explain(result)
    assert_same(result, to_numpy(PRODUCTS[product](frit.astype(values, dtype), x)))


@pytest.mark.parametrize("batch", [(4100,), (2, 2050), (2050, 2)])
def test_many_small_weights_take_few_launches_and_little_memory(batch):
    q, values = weight("q4_0", *batch, 4, 256)
    x = frit.asarray(normal(*batch, 1, 256))
    frit.eval(q.bytes, x, values)
    assert launches(x @ frit.dequantize(q).mT) < 100
    assert extra_bytes(lambda: x @ frit.dequantize(q).mT) < values.size
    assert_same(x @ frit.dequantize(q).mT, x @ values.mT)
    assert_same(frit.dequantize(q) @ x[0, ..., :1, :].mT, values @ x[0, ..., :1, :].mT)


def test_an_embeddings_rows_meet_a_layer_of_floats_in_one_matmul():
    (q, values), w = weight("q4_0", 50, 256), frit.asarray(normal(24, 256))
    tokens = frit.asarray(np.arange(40 * 70).reshape(40, 70) % 50)

    def result_and_gradient(table):
        y, pull_back = frit.vjp(lambda w: frit.nn.linear(frit.nn.embedding(tokens, table), w), w)
        return y, pull_back(y)[0]

    assert launches(*result_and_gradient(q)) < 10
    for ours, expected in zip(result_and_gradient(q), result_and_gradient(values), strict=True):
        assert_same(ours, expected)


def test_eval_computes_the_bytes():
    assert launches(frit.quantize(frit.ones((2, 32)), "q4_0").bytes) > 0
    for wrap in (lambda q: q, lambda q: (q, q), lambda q: {"weight": [q]}):
        frit.eval(wrap(q := frit.quantize(frit.ones((2, 32)), "q4_0")))
        assert launches(q.bytes) == 0


@everywhere
@pytest.mark.parametrize("dtype", [frit.float32, frit.bfloat16], ids=str)
@pytest.mark.parametrize("is_transposed", [True, False])
def test_a_matmul_never_writes_the_whole_weight_out(device, dtype, is_transposed):
    q, values = weight("q4_0", 2048, 2048, device=device)
    x, w = on(device, normal(2, 2048)), frit.dequantize(q, dtype)
    frit.eval(q.bytes, x, values)
    result = x @ (w.T if is_transposed else w)
    assert extra_bytes(lambda: result) <= values.size
    rounded = to_numpy(frit.astype(values, dtype)).astype(np.float64)
    expected = to_numpy(x) @ (rounded.T if is_transposed else rounded)
    np.testing.assert_allclose(to_numpy(result), expected, atol=1e-4)


def test_a_part_of_each_row_and_a_tracked_weight_go_the_usual_way():
    q, values = weight("q4_0", 8, 64)
    x = frit.asarray(normal(3, 64))
    assert_same(x[:, :40] @ frit.dequantize(q)[:, 3:43].T, x[:, :40] @ values[:, 3:43].T)
    gradient = frit.grad(lambda w: frit.sum(x @ w.T))
    assert_same(gradient(frit.dequantize(q)), gradient(values))


def test_no_rows_or_no_columns_are_no_error():
    for shape in [(0, 64), (3, 0)]:
        q = frit.quantize(frit.zeros(shape), "q4_0")
        assert launches(frit.dequantize(q)) == 0
        assert_same(frit.dequantize(q), np.zeros(shape, "f4"))
        assert_same(frit.nn.linear(frit.ones((2, shape[1])), q), np.zeros((2, shape[0]), "f4"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda q: frit.QuantizedTensor(q.bytes, "q8_0"), ValueError, "whole q8_0 blocks, of 34"),
        (lambda q: frit.QuantizedTensor(q.bytes, "Q4"), ValueError, "no format 'Q4'. It has q4_0"),
        (lambda q: frit.QuantizedTensor(frit.ones(18), "q4_0"), TypeError, "use quantize"),
        (lambda q: frit.dequantize(q.bytes), TypeError, "expected a QuantizedTensor"),
        (lambda q: frit.dequantize(q, frit.int8), TypeError, "int8"),
        (lambda q: frit.exp(q), TypeError, "Call dequantize on it first"),
        (lambda q: frit.ones((2, 2)) @ q, TypeError, "Call dequantize on it first"),
        (lambda q: frit.save("unwritten.gguf", q), TypeError, "needs a name. Save a dict"),
        (lambda q: np.asarray(q), TypeError, "Call dequantize on it first"),
    ],
)
def test_an_error_gives_the_way_out(call, error, message):
    with pytest.raises(error, match=message):
        call(weight("q4_0", 2, 32)[0])
