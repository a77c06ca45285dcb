"""The Array API standard's main namespace, against array-api-strict under Hypothesis."""

import inspect
import operator

import numpy as np
import pytest

import frit
from support import FULL, assert_same

strict = pytest.importorskip("array_api_strict")
hypothesis = pytest.importorskip("hypothesis")
st = pytest.importorskip("hypothesis.strategies")
hnp = pytest.importorskip("hypothesis.extra.numpy")

INFO = strict.__array_namespace_info__()
EVERY, REAL, FLOAT = None, ("integral", "real floating"), ("real floating", "complex floating")
ELEMENTWISE = [
    name
    for name in frit._core._elementwise_ops
    if hasattr(strict, name) and name not in ("where", "clip")
]
OPERATORS = "add sub mul truediv floordiv mod and_ or_ xor lt le eq ne gt ge".split()  # noqa: SIM905


def seeded(test):
    settings = hypothesis.settings(
        max_examples=100 if FULL else 15,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    return settings(hypothesis.given(data=st.data())(test))


class Draws:
    """Arguments in neither library's types: NumPy's arrays and dtypes."""

    def __init__(self, data):
        self.draw = data.draw

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def integer(self, low, high):
        return self.draw(st.integers(low, high))

    def dtype(self, kind=EVERY):
        return np.dtype(self.pick(*INFO.dtypes(kind=kind)))

    def shape(self, least_rank=0, least_side=0):
        return self.draw(
            hnp.array_shapes(min_dims=least_rank, max_dims=3, min_side=least_side, max_side=4)
        )

    def array(self, dtype=EVERY, shape=None, wild=False):
        """Unless wild, elements are small and whole, so that any order of a sum is exact."""
        dtype = dtype if isinstance(dtype, np.dtype) else self.dtype(dtype)
        shape = self.shape() if shape is None else shape
        if wild and dtype.kind != "c":
            return self.draw(hnp.arrays(dtype, shape))
        whole = hnp.arrays(np.int8, shape, elements=st.integers(0 if dtype.kind == "u" else -2, 2))
        x = self.draw(whole).astype(dtype)
        return np.asarray(x + 1j * (self.draw(whole) + 0.5), dtype) if dtype.kind == "c" else x

    def ranked(self, dtype=EVERY, least_rank=1, least_side=0, wild=False):
        return self.array(dtype, self.shape(least_rank, least_side), wild)

    def broadcastable(self, count, dtype, wild=False):
        shapes = self.draw(
            hnp.mutually_broadcastable_shapes(num_shapes=count, min_side=0, max_side=3)
        )
        return [self.array(dtype, shape, wild) for shape in shapes.input_shapes]

    def axis(self, x):
        return self.integer(-x.ndim, x.ndim - 1)

    def axes(self, x):
        return self.draw(st.none() | hnp.valid_tuple_axes(x.ndim))

    def indices(self, extent, shape):
        return self.draw(hnp.arrays(np.int64, shape, elements=st.integers(-extent, extent - 1)))


def call(*arguments, **keywords):
    return arguments, keywords


def reduction(kind, least_side=0):
    return lambda d: call(
        x := d.ranked(kind, 0, least_side), axis=d.axes(x), keepdims=d.pick(False, True)
    )


def ordering(d):
    return call(x := d.ranked(REAL), axis=d.axis(x), descending=d.pick(False, True))


def running(d):
    return call(x := d.ranked("numeric"), axis=d.axis(x), include_initial=d.pick(False, True))


def product(d):
    dtype, (a, b, c) = d.dtype("numeric"), (d.integer(0, 3) for _ in range(3))
    left, right = d.pick((b,), (a, b), (2, a, b)), d.pick((b,), (b, c), (3, 1, b, c))
    return call(d.array(dtype, left), d.array(dtype, right))


def moved(d):
    x = d.ranked()
    count = d.integer(0, x.ndim)
    return call(x, *(tuple(d.draw(st.permutations(range(x.ndim)))[:count]) for _ in range(2)))


def members(d):
    dtype = d.dtype("integral")
    x, y = (d.array(dtype, d.pick((), (2, 3), (70,)), wild=d.pick(False, True)) for _ in range(2))
    return call(*d.pick((x, y), (x, 1), (1, y)))


CALLS = {
    **dict.fromkeys(["all", "any", "count_nonzero"], reduction(EVERY)),
    **dict.fromkeys(["sum", "prod"], reduction(REAL)),
    **dict.fromkeys(["max", "min"], reduction(REAL, 1)),
    **dict.fromkeys(["std", "var"], reduction("real floating", 1)),
    "mean": reduction(FLOAT, 1),
    **dict.fromkeys(
        ["argmax", "argmin"],
        lambda d: call(x := d.ranked(REAL, 1, 1), axis=d.pick(None, d.axis(x))),
    ),
    **dict.fromkeys(["sort", "argsort"], ordering),
    **dict.fromkeys(["cumulative_sum", "cumulative_prod"], running),
    **dict.fromkeys(
        ["unique_all", "unique_counts", "unique_inverse"], lambda d: call(d.array(REAL))
    ),
    **dict.fromkeys(["zeros", "ones"], lambda d: call(d.shape(), dtype=d.dtype())),
    **dict.fromkeys(
        ["zeros_like", "ones_like", "from_dlpack", "asarray"], lambda d: call(d.array())
    ),
    **dict.fromkeys(["tril", "triu"], lambda d: call(d.ranked(least_rank=2), k=d.integer(-4, 4))),
    "arange": lambda d: call(
        d.integer(-9, 9), d.integer(-9, 9), d.pick(-2, 1, 3), dtype=d.dtype("signed integer")
    ),
    "astype": lambda d: call(d.array("integral", wild=True), d.dtype()),
    "broadcast_arrays": lambda d: call(*d.broadcastable(3, EVERY)),
    "broadcast_shapes": lambda d: call(
        *(x.shape for x in d.broadcastable(d.integer(1, 3), "bool"))
    ),
    "broadcast_to": lambda d: call(x := d.array(), (2, *(3 if n == 1 else n for n in x.shape))),
    "clip": lambda d: call(d.array(REAL, wild=True), min=d.pick(None, 1), max=d.pick(None, 5)),
    "concat": lambda d: call(
        [x := d.ranked(), d.array(x.dtype, x.shape)], axis=d.pick(None, d.axis(x))
    ),
    "diff": lambda d: call(
        x := d.ranked("numeric"),
        axis=d.axis(x),
        n=d.integer(0, 5),
        prepend=d.pick(None, x),
        append=d.pick(None, x),
    ),
    "expand_dims": lambda d: call(x := d.ranked(), axis=d.pick(d.axis(x), (0, -1))),
    "eye": lambda d: call(d.integer(0, 4), d.pick(None, 3), k=d.integer(-4, 4), dtype=d.dtype()),
    "flip": lambda d: call(x := d.array(), axis=d.axes(x)),
    "full": lambda d: call(d.shape(), 3, dtype=d.dtype("numeric")),
    "full_like": lambda d: call(d.array("numeric"), 3),
    "isin": members,
    "linspace": lambda d: call(
        d.pick(-1, 2j),
        3.5,
        d.integer(0, 9),
        dtype=d.dtype("complex floating"),
        endpoint=d.pick(False, True),
    ),
    "matmul": product,
    "matrix_transpose": lambda d: call(d.ranked(least_rank=2)),
    "meshgrid": lambda d: call(
        *(d.array(np.dtype("int16"), (d.integer(0, 3),)) for _ in range(d.integer(1, 4))),
        indexing=d.pick("xy", "ij"),
    ),
    "moveaxis": moved,
    "nonzero": lambda d: call(d.ranked(wild=True)),
    "permute_dims": lambda d: call(x := d.array(), tuple(d.draw(st.permutations(range(x.ndim))))),
    "repeat": lambda d: call(x := d.ranked(), d.integer(0, 3), axis=d.pick(None, d.axis(x))),
    "reshape": lambda d: call(x := d.array(), x.shape[::-1], copy=d.pick(None, True)),
    "roll": lambda d: call(x := d.ranked(), d.integer(-9, 9), axis=d.pick(None, d.axis(x))),
    "searchsorted": lambda d: call(
        x := np.sort(d.array(REAL, (d.integer(0, 9),))),
        d.array(x.dtype),
        side=d.pick("left", "right"),
    ),
    "squeeze": lambda d: call(d.array()[None, ..., None], axis=d.pick(0, -1, (0, -1))),
    "stack": lambda d: call([x := d.ranked(), d.array(x.dtype, x.shape)], axis=d.axis(x)),
    "take": lambda d: call(
        x := d.ranked(least_side=1), d.indices(x.shape[-1], d.integer(0, 5)), axis=-1
    ),
    "take_along_axis": lambda d: call(
        x := d.ranked(least_side=1), d.indices(x.shape[0], x.shape), axis=0
    ),
    "tensordot": lambda d: call(
        x := d.ranked("numeric", 2), x.T, axes=d.pick(0, 1, ([0, -1], [-1, 0]))
    ),
    "tile": lambda d: call(d.array(), d.shape()),
    "unstack": lambda d: call(x := d.ranked(), axis=d.axis(x)),
    "vecdot": lambda d: call(x := d.ranked("numeric"), d.array(x.dtype, x.shape), axis=-1),
    "where": lambda d: call((x := d.array(wild=True)) != 0, x, d.array(x.dtype, x.shape[1:])),
}


def in_terms_of(xp, thing):
    if isinstance(thing, list):
        return [in_terms_of(xp, each) for each in thing]
    if isinstance(thing, np.dtype):
        return getattr(xp, thing.name)
    return xp.asarray(thing) if isinstance(thing, np.ndarray | np.generic) else thing


def assert_alike(found, expected):
    if isinstance(expected, tuple):
        assert isinstance(found, tuple)
        assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
        for x, y in zip(found, expected, strict=True):
            assert_alike(x, y)
    elif isinstance(expected, int):
        assert found == expected
    elif (values := np.from_dlpack(expected)).dtype.kind in "fc":
        info = np.finfo(values.dtype)
        np.testing.assert_allclose(
            np.asarray(found), values, 32 * info.eps, 32 * info.tiny, strict=True
        )
    else:
        np.testing.assert_array_equal(np.asarray(found), values, strict=True)


def compare(function_in, arguments, keywords):
    def result_in(xp):
        given = {name: in_terms_of(xp, each) for name, each in keywords.items()}
        return function_in(xp)(*in_terms_of(xp, list(arguments)), **given)

    with np.errstate(all="ignore"):
        assert_alike(result_in(frit), result_in(strict))


def dtypes_for(function, count):
    def takes(dtype):
        try:
            with np.errstate(all="ignore"):
                function(*[strict.ones((), dtype=dtype)] * count)
        except TypeError:
            return False
        return True

    return [np.dtype(name) for name, dtype in INFO.dtypes().items() if takes(dtype)]


@pytest.mark.parametrize("name", CALLS)
@seeded
def test_functions(name, data):
    compare(lambda xp: getattr(xp, name), *CALLS[name](Draws(data)))


@pytest.mark.parametrize("name", ELEMENTWISE)
@seeded
def test_elementwise_functions(name, data):
    d, count = Draws(data), len(inspect.signature(getattr(strict, name)).parameters)
    dtype = d.pick(*dtypes_for(getattr(strict, name), count))
    # At the far ends, NumPy's results for these are not the standard's, or not accurate.
    operands = d.broadcastable(count, dtype, wild=name not in ("floor_divide", "logaddexp"))
    if dtype.kind == "i" and (name == "pow" or name.endswith("shift")):
        operands[1] = np.asarray(operands[1] & 127)
    compare(lambda xp: getattr(xp, name), operands, {})


@pytest.mark.parametrize("name", OPERATORS)
@seeded
def test_operators_with_tensors_and_numbers(name, data):
    d, function = Draws(data), getattr(operator, name)
    x, y = d.broadcastable(2, d.pick(*dtypes_for(function, 2)))
    number = True if x.dtype == bool else 2
    compare(lambda xp: function, d.pick((x, y), (x, number), (number, y)), {})


@seeded
def test_subscripts(data):
    d = Draws(data)
    x = d.array()
    index = d.draw(hnp.basic_indices(x.shape, allow_newaxis=True))
    for each in (index, d.array("bool", x.shape[: d.integer(0, x.ndim)])):
        assert_same(frit.asarray(x)[in_terms_of(frit, each)], np.asarray(x[each]))


def test_every_name_is_there_and_is_compared():
    names = {
        name for name in strict.__all__ if "array_api_strict" not in name and "Strict" not in name
    }
    names -= {"ModuleType"}
    assert {name for name in names if not hasattr(frit, name)} == set()
    functions = {name for name in names if inspect.isfunction(getattr(strict, name))}
    elsewhere = {"can_cast", "finfo", "iinfo", "isdtype", "result_type", "__array_namespace_info__"}
    elsewhere |= {"empty", "empty_like", "unique_values"}  # The standard leaves their values open.
    assert functions - elsewhere == {*CALLS, *ELEMENTWISE}
    for name in ("e", "pi", "inf", "nan", "newaxis", "__array_api_version__"):
        assert str(getattr(frit, name)) == str(getattr(strict, name))


def test_questions_about_dtypes():
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "numeric", *FLOAT, REAL]
    info = frit.__array_namespace_info__()
    for kind in (None, *kinds):
        assert info.dtypes(kind=kind).keys() == INFO.dtypes(kind=kind).keys()
    for name, theirs in INFO.dtypes().items():
        own = getattr(frit, name)
        assert [frit.isdtype(own, kind) for kind in kinds] == [
            strict.isdtype(theirs, kind) for kind in kinds
        ]
        for other in INFO.dtypes():
            if strict.can_cast(theirs, getattr(strict, other)):
                assert frit.result_type(own, getattr(frit, other)) == getattr(frit, other)
            exact = np.can_cast(name, other) and not (name.endswith("int64") and "int" not in other)
            assert frit.can_cast(own, getattr(frit, other)) == exact, (name, other)
    assert frit.isdtype(frit.bfloat16, ("bool", "real floating"))
    with pytest.raises(ValueError, match="no kind of dtype"):
        frit.isdtype(frit.int8, "float")


def test_the_namespace_and_its_inspection():
    x, info = frit.ones(1), frit.__array_namespace_info__()
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2022.12") is frit
    with pytest.raises(ValueError, match=r"2099\.12"):
        x.__array_namespace__(api_version="2099.12")
    assert info.capabilities() == INFO.capabilities()
    assert (info.default_device(), info.devices()[0]) == (x.device, frit.Device("cpu"))
    assert info.default_dtypes()["real floating"] == x.dtype
    for device in info.devices():
        assert ("float64" in info.dtypes(device=device)) == device.has_float64


def test_functions_have_the_standards_keywords():
    for name in [*CALLS, *ELEMENTWISE]:
        own, theirs = (inspect.signature(getattr(xp, name)).parameters for xp in (frit, strict))
        named = {
            key
            for key, each in theirs.items()
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        }
        assert named <= own.keys(), name
    assert str(inspect.signature(frit.conv2d).parameters["groups"]) == "groups: 'SupportsIndex' = 1"
