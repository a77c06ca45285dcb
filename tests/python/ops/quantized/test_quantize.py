import numpy as np
import pytest

import frit
from support import assert_same, normal, to_numpy
from support.each_device import everywhere, on
from support.quantized import FORMATS, gguf_values

gguf = pytest.importorskip("gguf")

# The root mean square error of llama.cpp's ggml_quantize_chunk on each sample, over the sample's
# own. The gguf package has its rounding for the other formats.
LLAMA_CPP = {
    "q2_k": [0.2963, 0.3576, 0.2336, 0.0972, 0.385, 0.2998],
    "q3_k": [0.1521, 0.1943, 0.1258, 0.07031, 0.1873, 0.1588],
    "q4_k": [0.07139, 0.09325, 0.05475, 0.02049, 0.1015, 0.09749],
    "q5_k": [0.03641, 0.04716, 0.02779, 0.0102, 0.05204, 2.136],
    "q6_k": [0.0178, 0.02525, 0.01331, 0.009054, 0.02867, 1.0],
    "iq4_nl": [0.07649, 0.1011, 0.06416, 0.05334, 0.1069, 0.1237],
}


def samples():
    random, shape = np.random.default_rng(0), (32, 1024)
    all_of_them = {
        "normal": random.normal(0, 0.02, shape),
        "heavy tails": random.standard_t(3, shape),
        "uniform": random.uniform(-1, 1, shape),
        "positive": random.uniform(2, 3, shape),
        "uneven columns": random.normal(size=shape) * np.exp(random.normal(size=shape[1])),
        "tiny": random.normal(0, 1e-5, shape),
    }
    return {name: x.astype(np.float32) for name, x in all_of_them.items()}


def relative_error(values, x):
    return np.sqrt(np.mean((values.astype("f8") - x) ** 2) / np.mean(x.astype("f8") ** 2))


def rounded(x, name):
    return gguf_values(to_numpy(frit.quantize(x, name).bytes), name)


@pytest.mark.parametrize("name", FORMATS)
def test_the_error_is_no_larger_than_llama_cpps(name):
    for number, (kind, x) in enumerate(samples().items()):
        if name in LLAMA_CPP:
            theirs = LLAMA_CPP[name][number]
        else:
            data = gguf.quantize(x, gguf.GGMLQuantizationType[name.upper()])
            theirs = relative_error(gguf_values(data, name), x)
        assert relative_error(rounded(x, name), x) <= theirs, kind


@pytest.mark.parametrize("name", FORMATS)
def test_zeros_stay_zeros_and_a_constant_or_a_lone_value_stays_near(name):
    x = np.zeros((4, 256), "f4")
    x[1], x[2], x[3, 77] = 0.75, -3, 24
    np.testing.assert_allclose(rounded(x, name), x, rtol=0.01, atol=0.2)
    assert not rounded(x, name)[0].any()


@pytest.mark.parametrize("name", ["q4_0", "q5_0", "q8_0", "mxfp4"])
def test_values_that_the_format_holds_are_kept(name):
    kind = gguf.GGMLQuantizationType[name.upper()]
    held = gguf_values(gguf.quantize(normal(16, 256), kind), name)
    np.testing.assert_array_equal(rounded(held, name), held)


@everywhere
def test_the_bytes_depend_on_the_values_alone(device):
    x = frit.astype(on(device, normal(256, 6)), frit.bfloat16).T
    expected = frit.quantize(to_numpy(x).astype("f4"), "q4_k").bytes
    assert frit.quantize(x, "q4_k").device == device
    assert_same(frit.quantize(x, "q4_k").bytes, expected)
    assert_same(frit.vmap(lambda row: frit.quantize(row, "q4_k").bytes)(x), expected)
    assert_same(frit.quantize(to_numpy(x).astype("f8"), "q4_k").bytes, expected)


@pytest.mark.parametrize("name", ["q4_0", "q4_1", "q4_k", "q6_k"])
@pytest.mark.parametrize(("value", "text"), [(np.nan, "nan"), (-np.inf, "-inf"), (2e9, "2")])
def test_a_value_that_no_block_can_hold_is_named(name, value, text):
    x = normal(64, 256)
    x[40, 3] = value
    with pytest.raises(ValueError, match=f"quantize: {name} cannot hold the value {text}"):
        frit.eval(frit.quantize(x, name).bytes)


def test_mxfp4_holds_all_of_float32s_range():
    x = np.array([[3e38], [1e-36], [-1.0]], "f4") * np.ones(32, "f4")
    np.testing.assert_allclose(rounded(x, "mxfp4"), x, rtol=0.25)


@pytest.mark.parametrize(
    ("x", "name", "error", "message"),
    [
        (normal(2, 576), "q4_k", ValueError, r"blocks of 256.*\(2, 576\).*such as q4_0"),
        (normal(), "q4_0", ValueError, r"shape \(\)"),
        (np.ones(32, "i4"), "q4_0", TypeError, "int32"),
        (normal(32), "int4", ValueError, "no format 'int4'"),
        (normal(32), 4, TypeError, "a format's name"),
    ],
)
def test_bad_arguments_are_errors_at_the_call(x, name, error, message):
    with pytest.raises(error, match=message):
        frit.quantize(x, name)
