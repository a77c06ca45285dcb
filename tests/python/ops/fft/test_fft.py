"""Fourier transforms, against pocketfft's in SciPy and PyTorch's derivatives."""

import statistics
from functools import partial

import numpy as np
import pytest
import scipy.fft

import frit
from frit import fft
from support import DTYPES, assert_close, assert_same, dtype_named, run_python

ALONG_ONE = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
ALONG_MANY = ["fftn", "ifftn", "rfftn", "irfftn", "fft2", "ifft2", "rfft2", "irfft2"]
# Each radix, one to three passes, the largest direct prime, and lengths that need a chirp.
LENGTHS = [
    *(16, 30, 64, 77, 97, 127, 251, 256, 257, 360, 375, 509, 1000, 1024, 2 * 1009, 2187, 4096),
    *(8 * 101, 10007, 127 * 127, 44100, 2**16),
]


def signal(name, shape, precision="float64", seed=0):
    """Real for the functions that want that, and otherwise complex."""
    re, im = np.random.default_rng(seed).standard_normal((2, *shape)).astype(precision)
    return re if name.startswith(("r", "ih")) else re + 1j * im


def error(found, exact):
    return float(
        np.linalg.norm((np.asarray(found) - exact).ravel()) / np.linalg.norm(exact.ravel())
    )


@pytest.mark.parametrize("name", ALONG_ONE)
def test_each_short_length_gives_scipys_values(name):
    x = signal(name, (3, 150))
    for n in range(1, 300):
        expected = getattr(scipy.fft, name)(x, n)
        assert error(getattr(fft, name)(x, n), expected) < 2e-15, n


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 60, reason="it needs a wider reference")
@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_it_is_as_accurate_as_pocketfft(name, precision):
    ratios = {}
    for n in LENGTHS:
        x = signal(name, (max(1, 8192 // n), n), precision)
        peer = partial(getattr(scipy.fft, name), n=n)
        exact = peer(x.astype(np.result_type(x, np.longdouble)))
        ratios[n] = error(getattr(fft, name)(x, n), exact) / error(peer(x), exact)
    assert statistics.geometric_mean(ratios.values()) < 1, ratios
    assert max(ratios.values()) < 1.25, ratios


@pytest.mark.parametrize("n", [2**21, 3 * 2**19, 300_007])
def test_a_long_impulse_gives_the_roots_of_unity(n):
    x = np.zeros(n, "complex64")
    x[12345] = 1
    expected = np.exp(-2j * np.pi * (np.arange(n) * 12345 % n) / n)
    assert np.abs(np.asarray(fft.fft(x)) - expected).max() < 2e-6


@pytest.mark.parametrize("norm", [None, "backward", "ortho", "forward"])
@pytest.mark.parametrize("name", ALONG_ONE)
def test_each_axis_length_and_norm(name, norm):
    x = signal(name, (5, 300, 19))
    for axis, n in [(0, None), (1, None), (-2, 263), (1, 512), (-1, 6), (2, None)]:
        found = getattr(fft, name)(x, n=n, axis=axis, norm=norm)
        assert_close(found, getattr(scipy.fft, name)(x, n, axis, norm), 1e-12)


@pytest.mark.parametrize("name", ALONG_MANY)
def test_several_axes(name):
    x = signal(name, (6, 35, 12))
    for options in [
        {},
        {"axes": (2, 0), "norm": "ortho"},
        {"s": (4, 9)},
        {"s": (40, -1), "axes": (1, 0), "norm": "forward"},
    ]:
        assert_close(
            getattr(fft, name)(x, **options), getattr(scipy.fft, name)(x, **options), 1e-12
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_result_keeps_double_precision_and_widens_the_rest(dtype):
    x = frit.asarray([1, 0, 1, 1], dtype=dtype_named(dtype))
    is_double = dtype in ("float64", "complex128")
    assert_same(fft.fft(x), np.array([3, 1j, 1, -1j], "complex128" if is_double else "complex64"))
    assert fft.irfft(x).dtype == (frit.float64 if is_double else frit.float32)


@pytest.mark.parametrize("n", [12, 15, 256, 375, 1000, 1009, 4096])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_the_bits_do_not_depend_on_the_batch_or_the_layout(name, n):
    x, f = signal(name, (37, n), "float32"), partial(getattr(fft, name), n=n)
    whole = np.asarray(f(x))
    for found in [
        frit.stack([f(row) for row in x]),
        f(np.ascontiguousarray(x.T), axis=0).T,
        f(frit.asarray(np.repeat(x, 2, axis=1))[:, ::2]),
        frit.vmap(f)(frit.asarray(x)),
        f(np.repeat(x[..., None], 3, axis=-1), axis=1)[..., 2],
    ]:
        assert np.asarray(found).tobytes() == whole.tobytes()


def test_a_prime_length_overflows_no_sooner_than_its_sum():
    np.testing.assert_allclose(fft.fft(frit.full(100_003, 1e29))[0], 100_003e29, rtol=1e-5)
    np.testing.assert_allclose(fft.ifft(frit.full(257, 1e34))[0], 1e34, rtol=1e-5)


def test_the_bits_do_not_depend_on_threads_or_the_vector_unit():
    code = """
import hashlib, numpy, frit
x, digest = numpy.random.default_rng(0).standard_normal((3, 50_000)), hashlib.sha256()
x[1] = 0
for y in x, x.astype("float32"):
    for n in 22, 375, 1009, 2**15, 50_000:
        for f in frit.fft.ifft, frit.fft.rfft, frit.fft.irfft:
            digest.update(numpy.asarray(f(y, n)).tobytes())
print(digest.hexdigest())
"""
    settings = [{"OMP_NUM_THREADS": "1"}, {"OMP_NUM_THREADS": "3"}, {"FRIT_CPU": "baseline"}]
    assert len({run_python(code, **each) for each in settings}) == 1


@pytest.mark.parametrize("n", [6, 7, 263, 526])
def test_the_ends_of_half_a_spectrum_are_real(n):
    ends = [0, -1] if n % 2 == 0 else [0]
    half = np.array(fft.rfft(signal("rfft", (n,))))
    assert not half[ends].imag.any()
    expected = fft.irfft(half, n)
    half.imag[ends] = np.nan
    assert_same(fft.irfft(half, n), expected)


@pytest.mark.parametrize("n", [8, 1000, 1009])
def test_a_nan_spoils_only_its_own_row(n):
    x = signal("rfft", (9, n))
    x[4, 3] = np.nan
    for f in fft.fft, fft.rfft:
        assert np.isnan(f(x)).any(axis=1).tolist() == [row == 4 for row in range(9)]


@pytest.mark.parametrize("n", [8, 9, 263, 600])
@pytest.mark.parametrize("name", [*ALONG_ONE, "rfftn", "irfft2"])
def test_gradients_are_pytorchs(name, n):
    import torch

    x = signal(name, (3, 200))
    size = {"n": n} if name in ALONG_ONE else {"s": (4, n)}
    y, pull_back = frit.vjp(partial(getattr(fft, name), norm="ortho", **size), frit.asarray(x))
    cotangent = signal("fft" if "complex" in str(y.dtype) else "rfft", y.shape, seed=1)
    leaf = torch.tensor(x, requires_grad=True)
    getattr(torch.fft, name)(leaf, norm="ortho", **size).backward(torch.tensor(cotangent))
    assert_close(pull_back(frit.asarray(cotangent))[0], leaf.grad.resolve_conj().numpy(), 1e-12)


def test_it_runs_inside_a_loop():
    x = frit.asarray(signal("rfft", (20,)))
    shift = frit.exp(-2j * np.pi * fft.rfftfreq(20, dtype=frit.float64))
    moved = frit.fori_loop(0, 3, lambda _, y: fft.irfft(fft.rfft(y) * shift), x)
    assert_close(moved, np.roll(x, 3), 1e-13)


def test_a_transform_is_one_launch_once_its_table_is_kept():
    x = frit.asarray(signal("rfft", (4, 3000)))
    frit.eval(fft.rfft(x))
    before = frit.stats().launches
    frit.eval(fft.rfft(x))
    assert frit.stats().launches == before + 1


def test_tables_are_bounded_and_can_be_cleared():
    code = """
import frit
for n in range(16):
    frit.eval(frit.fft.fft(frit.ones(1, dtype=frit.complex128), 2**13 * (112 + n)))
print(frit.stats().bytes_in_use // 2**20)
frit.clear_cache()
print(frit.stats().bytes_in_use)
"""
    kept, left = map(int, run_python(code).split())
    assert 64 < kept <= 128
    assert left == 0


@pytest.mark.parametrize("name", ALONG_ONE)
def test_an_empty_batch_or_signal(name):
    for shape, n in [((0, 6), None), ((0, 263), 263), ((2, 0), 4)]:
        x = signal(name, shape)
        assert_same(getattr(fft, name)(x, n), getattr(scipy.fft, name)(x, n))


@pytest.mark.parametrize("n", [1, 2, 7, 10])
def test_frequencies_and_shifts_are_numpys(n):
    for name in "fftfreq", "rfftfreq":
        expected = getattr(np.fft, name)(n, 0.3)
        assert_close(getattr(fft, name)(n, 0.3, dtype=frit.float64), expected, 1e-15)
        assert_same(getattr(fft, name)(n, d=0.3), expected.astype("float32"))
    x = np.arange(n * 15).reshape(3, n, 5)
    for name in "fftshift", "ifftshift":
        for axes in None, 1, (0, -1):
            assert_same(getattr(fft, name)(x, axes=axes), getattr(np.fft, name)(x, axes))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: fft.fft(x, 0), ValueError, "fft: a length must be from 1 to 2\\^31, not 0"),
        (lambda x: fft.ifft(x, 2**40), ValueError, "a length must be from 1"),
        (lambda x: fft.fft(x[:, :0]), ValueError, "no points to transform"),
        (lambda x: fft.irfft(x[:, :1]), ValueError, "irfft: axis -1 of shape \\(2, 1\\)"),
        (lambda x: fft.fft(x[0, 0]), IndexError, "fft: axis -1"),
        (lambda x: fft.fft2(x[0]), IndexError, "fft2: axis -2"),
        (lambda x: fft.fftn(x, axes=(0, -2)), ValueError, "twice"),
        (lambda x: fft.fftn(x, s=(2,), axes=(0, 1)), ValueError, "a length for each axis"),
        (lambda x: fft.rfftn(x, axes=()), ValueError, "must be an axis"),
        (lambda x: fft.rfft(x * 1j), TypeError, "rfft: the signal must be real"),
        (lambda x: fft.fft(x, norm="unit"), ValueError, "'backward', 'ortho', 'forward'"),
        (lambda x: fft.fftfreq(0), ValueError, "fftfreq: n must be from 1"),
        (lambda x: fft.rfftfreq(4, 0), ValueError, "must not be 0"),
        (lambda x: fft.fftfreq(4, dtype=frit.int32), TypeError, "int32"),
    ],
)
def test_a_mistake_is_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call(frit.ones((2, 4)))
