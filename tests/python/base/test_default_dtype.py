"""`set_default_dtype` reaches all that frit chooses by itself, and nothing else."""

import contextlib
import dataclasses
import math
import pickle

import numpy as np
import pytest

import frit
from frit import kernel, nn
from support import assert_close, assert_same, gpus, normal, read
from support.op_examples import EXAMPLES


@contextlib.contextmanager
def doubles():
    frit.set_default_dtype(frit.float64)
    try:
        yield
    finally:
        frit.set_default_dtype(frit.float32)


N = np.array([[1, 2, 7], [3, 11, 5]])
NAMES = vars(frit) | {"n": frit.asarray(N), "nn": nn}
EXACT = {
    "asarray(0.1)": 0.1,
    "asarray([0.1, 2])": [0.1, 2],
    "asarray([1, 0.1j])": [1, 0.1j],
    "asarray([n[0, 0], 0.1])": [1, 0.1],
    "asarray([])": [],
    "full(2, 0.1j)": [0.1j] * 2,
    "zeros(2) + ones(2) / 3 + empty(2)": [1 / 3] * 2,
    "eye(2) / 3": np.eye(2) / 3,
    "arange(0, 0.35, 0.1)": np.arange(0, 0.35, 0.1),
    "linspace(0, 1, 4)": np.linspace(0, 1, 4),
    "linspace(0, 1j, 4)": np.linspace(0, 1j, 4),
    "1 / n": 1 / N,
    "n * 0.1": N * 0.1,
    "n * 0.1j": N * 0.1j,
    "(n > 2) * 0.1": (N > 2) * 0.1,
    "where(n > 2, 0.1, 0.2)": np.where(N > 2, 0.1, 0.2),
    "sqrt(2)": math.sqrt(2),
    "exp(n)": np.exp(N),
    "mean(n)": N.mean(),
    "var(n, 1)": N.var(1),
    "std(n)": N.std(),
    "magnitude(n)": np.linalg.norm(N, axis=1),
    "softmax(n)": np.exp(N) / np.exp(N).sum(1, keepdims=True),
    "logsumexp(n)": np.log(np.exp(N).sum(1)),
    "avg_pool2d(n[None, None], (2, 3))": N.mean().reshape(1, 1, 1, 1),
    "grad(sin)(0.1)": math.cos(0.1),
    "jvp(sin, [0.1], [0.3])[1]": 0.3 * math.cos(0.1),
    "vmap(sin)([0.1, 0.2] + n[0, :2] * 0)": np.sin([0.1, 0.2]),
    "fori_loop(0, 3, lambda i, t: t + 0.1, 0.0)": 0.1 + 0.1 + 0.1,
    "scan(lambda t, k: (t + 1 / k, None), 0, n[0])[0]": 1 + 1 / 2 + 1 / 7,
    "while_loop(lambda t: t < 0.25, lambda t: t + 0.1, 0.0)": 0.1 + 0.1 + 0.1,
}


@pytest.mark.parametrize("call", EXACT)
def test_new_floats_follow_it_and_follow_it_back(call):
    expected = np.asarray(EXACT[call])
    narrow = frit.complex64 if expected.dtype.kind == "c" else frit.float32
    before = eval(call, NAMES)
    with doubles():
        wide = eval(call, NAMES)
        assert_close(before, expected, 1e-6)
    assert (before.dtype, wide.dtype, eval(call, NAMES).dtype) == (narrow, expected.dtype, narrow)
    assert_close(wide, expected, 1e-15)


def test_draws_layers_and_the_standards_defaults_follow_it():
    with doubles():
        assert frit.default_dtype() is frit.float64
        draws = [frit.random.normal(3), frit.random.uniform(3)]
        model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.LayerNorm(4))
        parts = [*model.parameters(), *nn.Embedding(2, 2).parameters(), model(frit.ones((3, 2)))]
        defaults = frit.__array_namespace_info__().default_dtypes()
    assert {x.dtype for x in (*draws, *parts)} == {frit.float64}
    assert (defaults["real floating"], defaults["complex floating"]) == (float, complex)


@pytest.mark.parametrize("dtype", [frit.float16, frit.complex128, int])
def test_only_single_and_double_precision_are_taken(dtype):
    with pytest.raises(TypeError, match="float32 or float64"):
        frit.set_default_dtype(dtype)
    assert frit.default_dtype() is frit.float32


def test_traces_made_under_the_other_default_are_not_reused():
    third = frit.elementwise(lambda k: k / 3)
    scaled = frit.elementwise(lambda x, s: x * s)

    @kernel.define
    def thirds(k, out):
        out[0] = frit.astype(k[0] / 3, out.dtype)

    n, x = frit.asarray([1]), frit.ones(1, frit.float32)

    def results():
        return [
            third(n).item(),
            thirds(n, outputs=frit.zeros(1, float)).item(),
            scaled(x, 0.1).item(),
        ]

    singles = [float(np.float32(each)) for each in (1 / 3, 1 / 3, 0.1)]
    assert results() == singles
    with doubles():
        assert results() == [1 / 3, 1 / 3, singles[2]]
    assert results() == singles


def plans(make):
    """What `make` would compute under each default."""
    single = frit.explain(*make())
    with doubles():
        return single, frit.explain(*make())


def test_no_operation_on_float32_or_its_gradient_is_changed_by_it():
    changed = []
    for example in EXAMPLES:
        if example.dtype != "float64" or not example.has_fixed_shape:
            continue
        example = dataclasses.replace(example, dtype="float32")
        inputs = example.inputs(example.generator())
        if not any(x.dtype == frit.float32 for x in inputs):
            continue

        def make(example=example, inputs=inputs):
            leaves = [frit.track(x) if x.dtype == frit.float32 else x for x in inputs]
            results = example(*leaves)
            floats = [y.sum() for y in results if y.dtype == frit.float32]
            gradients = frit.backward(sum(floats, leaves[0].astype(frit.float32).sum()))
            return [*results, *(gradients[x] for x in leaves if x in gradients)]

        single, double = plans(make)
        if single.count("float64") != double.count("float64"):
            changed.append(example.call)
    assert not changed


@pytest.mark.parametrize(
    "call",
    [
        "n > 2.5",
        "n == x",
        "nn.cross_entropy(x, x)",
        "nn.binary_cross_entropy(x, x)",
        "attention(x, x, x, attn_mask=n[:, :2] > 9)[0]",
    ],
)
def test_it_brings_no_float64_into_the_workings_of_other_dtypes(call):
    x = frit.asarray(np.float32(N / 16))
    names = NAMES | {"x": x, "attention": nn.MultiheadAttention(3, 1)}
    assert "float64" not in plans(lambda: [eval(call, names)])[1]


def train(model, optimizer, x, targets):
    attended = model["attention"](x, x, x, is_causal=True)[0]
    rows = model["rest"](attended.flatten(0, 1))
    loss = nn.cross_entropy(rows, targets, label_smoothing=0.1) + nn.mse_loss(rows, rows * 0)
    loss += nn.binary_cross_entropy_with_logits(rows, frit.ones_like(rows))
    gradients = frit.backward(loss)
    norm = nn.clip_grad_norm(gradients, model.parameters(), 1)
    optimizer.step(gradients)
    return [loss, norm, *model.parameters(), *model.buffers()]


@pytest.mark.parametrize("kind", [frit.optim.SGD, frit.optim.AdamW])
def test_a_float32_model_trains_to_the_same_bits(kind):
    def run():
        frit.random.seed(0)
        single = {"dtype": frit.float32}
        rest = [nn.Linear(4, 4, **single), nn.BatchNorm1d(4, **single), nn.Dropout(0.2), nn.GELU()]
        rest += [nn.RMSNorm(4, **single), nn.GroupNorm(2, 4, **single), nn.LayerNorm(4, **single)]
        model = nn.ModuleDict(
            {"attention": nn.MultiheadAttention(4, 2, 0.1, **single), "rest": nn.Sequential(*rest)}
        )
        optimizer = kind(model.parameters(), 0.1)
        x, targets = frit.asarray(normal(3, 2, 4)), frit.arange(6) % 4
        train(model, optimizer, x, targets)
        optimizer.load_state_dict(optimizer.state_dict())
        return [read(each) for each in train(model, optimizer, x, targets)]

    expected = run()
    with doubles():
        for actual, wanted in zip(run(), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted, strict=True)


def test_files_arrays_and_quantised_weights_keep_their_dtypes(tmp_path):
    a = normal(2, 32)
    q = frit.quantize(a, "q8_0")
    rounded, product = read(frit.dequantize(q)), read(nn.linear(a, q))
    with doubles():
        for suffix in ("npz", "safetensors", "gguf"):
            frit.save(tmp_path / f"a.{suffix}", {"a": a})
            assert_same(frit.load(tmp_path / f"a.{suffix}")["a"], a)
        assert_same(pickle.loads(pickle.dumps(frit.asarray(a))) * 0.5, a * 0.5)
        assert_same(frit.dequantize(frit.quantize(a, "q8_0")), rounded)
        assert_same(nn.linear(a, q), product)


def test_a_device_without_float64_refuses_new_floats_at_the_call():
    devices = [each for each in gpus() if each.kind == "metal"]
    if not devices:
        pytest.skip("there is no Metal device")
    n = frit.arange(3, device=devices[0])
    with doubles():
        for call in ("n / 2", "where(n > 0, 0.5, 1.5)", "mean(n)", "zeros(2, device=n.device)"):
            with pytest.raises(TypeError, match="has no float64"):
                eval(call, vars(frit), {"n": n})
        assert (n.astype(frit.float32) * frit.sqrt(frit.ones_like(n, frit.float32))).sum() == 3
