"""A write changes the object that it is made to, or raises."""

import copy
import operator
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from frit import kernel, nn
from support import assert_same

ARITHMETIC = ["iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "imatmul"]
BITWISE = ["iand", "ior", "ixor", "ilshift", "irshift"]


@pytest.mark.parametrize("make", [frit.asarray, nn.Buffer])
@pytest.mark.parametrize("name", ARITHMETIC + BITWISE)
def test_an_in_place_operator_changes_the_object_and_nothing_else(name, make):
    start = np.array([[4, 2], [8, 6]], "int32" if name in BITWISE else "float32")
    x, update = make(start), getattr(operator, name)
    copied, row, pending = copy.copy(x), x[0], x * 2
    assert update(x, start // 2) is x
    assert_same(x, update(start.copy(), start // 2))
    for kept, expected in (copied, start), (row, start[0]), (pending, start * 2):
        assert_same(kept, expected)


def test_a_loop_and_a_function_change_what_they_are_given():
    def bump(v):
        v += 1

    weights = [frit.ones(2), frit.zeros(())]
    for w in weights:
        w -= 3
    bump(weights[1])
    assert [w.tolist() for w in weights] == [[-2, -2], -2]


def test_a_numpy_array_changes_too():
    arrays, total = [np.ones(2)], np.float32(1)
    for each in arrays:
        each -= frit.full(2, 3.0)
    total += frit.track(frit.ones(()))
    assert arrays[0].tolist() == [-2, -2]
    assert (type(total), type(arrays[0] - frit.ones(2))) == (frit.Tensor, frit.Tensor)


@pytest.mark.parametrize(
    ("own", "other"),
    [("float32", "float64"), ("float16", "float32"), ("int8", "int64"), ("complex64", "float64")],
)
def test_the_object_keeps_its_dtype(own, other):
    x = frit.asarray(np.array([1, 2], own))
    x += frit.asarray(np.array([3, 4], other))
    assert_same(x, np.array([4, 6], own))


@pytest.mark.parametrize(
    ("statement", "error", "words"),
    [
        ("n += 0.5", TypeError, "int64 cannot take a result of float32"),
        ("n /= 2", TypeError, "x = x / y"),
        ("n[0] += 0.5", TypeError, "int64"),
        ("counter /= 2", TypeError, "int64"),
        ("x *= 1j", TypeError, "complex64"),
        ("x += frit.ones((3, 2, 2))", ValueError, r"shape \(2, 2\) cannot take"),
        ("x @= frit.ones((2, 3))", ValueError, "x = x @ y"),
        ("x += 'text'", TypeError, "unsupported operand"),
        ("x[0][1] = 5", ValueError, r"x\[i, j\] = v"),
        ("x[0][1] += 5", ValueError, "temporary"),
        ("x.T[0] = 5", ValueError, "temporary"),
        ("x[x > 0][0] = 5", ValueError, "temporary"),
        ("frit.reshape(x, (-1,))[0] = 5", ValueError, "temporary"),
        ("p.data[0] = 5", ValueError, r"p\[i\] = v"),
        ("p[0][1] = 5", ValueError, "temporary"),
        ("gradients[p][0] = 5", ValueError, "temporary"),
        ("nn.init.zeros_(p[:1])", ValueError, "zeros_: this would fill a temporary"),
        ("nn.init.normal_(p.data)", ValueError, "temporary"),
        ("nn.init.constant_(tensor=x.T, val=5)", ValueError, "temporary"),
        ("nn.init.uniform_(x[[0, 1]])", ValueError, "temporary"),
        ("for row in x: row /= 2", ValueError, "a loop's row"),
        ("for row in reversed(x): row[0] = 5", ValueError, "a loop's row"),
        ("for i, row in enumerate(x): row -= i", ValueError, "a loop's row"),
        ("for row in p: nn.init.zeros_(row)", ValueError, "a loop's row"),
        ("for row in frit.unstack(x): row /= 2", ValueError, "a loop's row"),
        ("for row in reversed(frit.unstack(x)): row /= 2", ValueError, "a loop's row"),
        ("for part, k in zip(frit.split(x, 2), (2, 3)): part[0] = k", ValueError, "a loop's row"),
        ("nn.init.zeros_(frit.asarray([1.0] * 9000)[3])", ValueError, "temporary"),
        ("for _, v in model.state_dict().items(): v *= 2", ValueError, "or the model"),
        ("for v in model.state_dict().values(): v[0] = 2", ValueError, "or the model"),
        ("model.state_dict()['p'] *= 2", ValueError, "the model's p would not change"),
        ("p -= 1", ValueError, "no_grad"),
        ("bank = nn.Buffer(x); bank[0] = p[0]", ValueError, "lose the gradient"),
        ("p.grad = None", AttributeError, "what backward returns"),
        ("p.grad", AttributeError, "what backward returns"),
        ("p.data = frit.astype(p.data, frit.float16)", TypeError, "cannot become float16"),
        ("counter.requires_grad = True", ValueError, "Make it a Parameter"),
    ],
)
@pytest.mark.parametrize("is_computed", [False, True])
def test_a_write_that_cannot_take_effect_raises(statement, error, words, is_computed):
    x, n = frit.ones((2, 2)), frit.arange(2)
    p, counter = nn.Parameter(frit.ones((2, 2))), nn.Buffer(frit.arange(2))
    if is_computed:
        frit.eval(x, n, p, counter)
    names = {"x": x, "n": n, "p": p, "counter": counter, "gradients": frit.backward(frit.sum(p))}
    model = nn.Module()
    model.p = p
    with pytest.raises(error, match=words):
        exec(statement, {"frit": frit, "nn": nn, "model": model, **names})
    assert x.tolist() == p.tolist() == [[1, 1], [1, 1]]
    assert n.tolist() == counter.tolist() == [0, 1]


def test_a_slice_that_has_a_name_is_a_value_of_its_own():
    x = frit.ones((3, 2))
    head, (first, second, _) = x[:1], x
    head[0, 0] = 5
    first += 1
    nn.init.zeros_(second)
    total = None
    for row in x:
        if total is None:
            total = row
        else:
            total += row
    row *= 7
    assert [each.tolist() for each in (head[0], first, second)] == [[5, 1], [2, 2], [0, 0]]
    assert (total.tolist(), row.tolist(), x.tolist()) == ([3, 3], [7, 7], [[1, 1]] * 3)


@pytest.mark.parametrize(
    ("cut", "kind"), [(frit.unstack, tuple), (lambda x: frit.split(x, 2), list)]
)
def test_parts_that_have_a_name_are_values_of_their_own(cut, kind):
    x = frit.ones(2)
    parts, (first, _) = cut(x), cut(x)
    first *= 5
    for part in parts:
        part += 2
    assert [each.item() for each in (first, *parts, *x)] == [5, 3, 3, 1, 1]
    assert isinstance(parts, kind)
    assert type(pickle.loads(pickle.dumps(parts))) is kind


def test_writes_that_python_stores_back_take_effect():
    x, p = frit.ones((2, 2)), nn.Parameter(frit.ones(2))
    gradients = frit.backward(frit.sum(p))
    x[0] += 1
    p.data -= 3
    gradients[p] *= 5
    assert (x.tolist(), p.tolist()) == ([[2, 2], [1, 1]], [-2, -2])
    assert gradients[p].tolist() == [5, 5]


def test_a_state_that_has_a_name_is_edited_and_loaded():
    model = nn.Module()
    model.p = nn.Parameter(1.0)
    state = model.state_dict()
    state["p"] += 1
    for value in state.values():
        value *= 3
    model.load_state_dict(state)
    (halved,) = model.state_dict().values()
    halved /= 2
    assert (model.p.item(), halved.item()) == (6, 3)
    assert type(pickle.loads(pickle.dumps(state))) is dict


def test_an_initialiser_fills_and_returns_a_new_tensor():
    assert nn.init.constant_(frit.empty((1, 2)), 3).tolist() == [[3, 3]]
    assert nn.init.ones_(tensor=frit.empty((1, 2)).T).tolist() == [[1], [1]]


def test_rows_come_in_either_order():
    x = frit.arange(3)
    assert ([row.item() for row in x], [row.item() for row in reversed(x)]) == (
        [0, 1, 2],
        [2, 1, 0],
    )


def test_gradients_flow_through_in_place_operators():
    def cube(x):
        y = x * 1
        y *= x
        y *= x
        return y

    assert frit.grad(cube)(2.0).item() == 12


@pytest.mark.parametrize("statement", ["h += 1", "h[0] = 3", "nn.init.constant_(h, 3)"])
def test_a_change_within_no_grad_keeps_the_history(statement):
    w = frit.track(frit.ones(1))
    h = w * 2
    with frit.no_grad():
        exec(statement, {"h": h, "nn": nn})
    assert frit.backward(frit.sum(h * h))[w].tolist() == [12]


def test_gradients_are_added_into_the_object():
    def add_to(total, w):
        total += frit.backward(w * w)

    total, w = frit.Gradients(), frit.track(3.0)
    for _ in range(2):
        add_to(total, w)
    assert total[w].item() == 12


def test_no_thread_loses_its_update():
    def count(x):
        for _ in range(3000):
            x += np.ones(2, np.int64)

    x = frit.zeros(2, dtype=frit.int64)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, [x] * 3))
    assert x.tolist() == [9000, 9000]


def test_a_kernels_values_are_numbers():
    @frit.elementwise
    def both(a):
        b = a
        b += 1
        return a * 10 + b

    assert both(frit.asarray([2.0])).tolist() == [23]


def test_a_write_to_a_lane_of_a_variables_value_raises():
    @frit.elementwise
    def lost(a):
        v = kernel.Variable(kernel.Line(a, a))
        v.value[1] = a + 1
        return v[1]

    with pytest.raises(ValueError, match="temporary"):
        lost(frit.ones(1))


CALLS_WITH_NOTHING_TO_DO = [
    "+x",
    "x[...]",
    "x[()]",
    "x.to_device(x.device)",
    "frit.astype(x, x.dtype)",
    "frit.broadcast_arrays(x)[0]",
    "frit.broadcast_to(x, x.shape)",
    "frit.checkpoint(lambda y: y)(x)",
    "frit.checkpoint(lambda: x)()",
    "frit.clip(x)",
    "frit.concat([x])",
    "frit.conj(x)",
    "frit.custom_vjp(lambda y: y, print)(x)",
    "frit.diff(x, n=0)",
    "frit.einsum('i', x)",
    "frit.from_dlpack(x)",
    "frit.jvp(lambda y: y, (x,), (x,))[1]",
    "frit.meshgrid(x)[0]",
    "frit.pad(x, 0)",
    "frit.real(x)",
    "frit.reshape(x, x.shape, copy=False)",
    "frit.split(x, 1)[0]",
    "frit.squeeze(x)",
    "frit.stop_gradient(x)",
    "frit.sum(x, axis=())",
    "frit.vjp(lambda y: y, x)[0]",
    "frit.vmap(lambda y: x, out_axes=None)(x)",
    "frit.flip(x, axis=())",
    "frit.moveaxis(x, 0, 0)",
    "frit.permute_dims(x, (0,))",
    "frit.repeat(x, 1)",
    "frit.roll(x, 0, axis=0)",
    "frit.tile(x, (1,))",
    "frit.transpose(x, 0, 0)",
    "frit.nn.Dropout().eval()(x)",
    "frit.nn.Identity()(x)",
    "frit.nn.Sequential()(x)",
    "frit.distributed.init().all_gather(x)",
    "frit.distributed.init().reduce_scatter(x)",
    "frit.distributed.init().all_reduce(x)",
    "frit.distributed.init().broadcast(x)",
]


@pytest.mark.parametrize("call", CALLS_WITH_NOTHING_TO_DO)
def test_no_op_returns_its_arguments_own_object(call):
    x = frit.ones(2)
    result = eval(call, {"frit": frit, "x": x})
    result += 1
    assert (x.tolist(), result.tolist()) == ([1, 1], [2, 2])


@pytest.mark.parametrize("call", CALLS_WITH_NOTHING_TO_DO)
def test_within_no_grad_no_result_passes_for_its_parameter(call):
    x = nn.Parameter(frit.ones(2))
    with frit.no_grad():
        anchor = eval(call, {"frit": frit, "x": x})
    assert frit.backward(frit.sum(x - anchor))[x].tolist() == [1, 1]


@pytest.mark.parametrize("kind", [nn.Parameter, nn.Buffer])
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_keeps_the_attributes(kind, duplicate):
    original = kind([1.0])
    original.tags, original.itself = ["no decay"], original
    twin = duplicate(original)
    is_shallow = duplicate is copy.copy
    assert (type(twin), twin.tolist(), twin.tags) == (kind, [1], ["no decay"])
    assert (twin.tags is original.tags) == is_shallow
    assert twin.itself is (original if is_shallow else twin)


@pytest.mark.parametrize(
    "use",
    [
        frit.asarray,
        frit.from_dlpack,
        frit.sum,
        lambda a: frit.asarray(a, copy=False),
        lambda a: frit.asarray([a[0], a[1]]),
        lambda a: frit.ones(2) * a,
    ],
)
def test_a_masked_array_is_refused(use):
    with pytest.raises(TypeError, match="filled"):
        use(np.ma.array([1.0, 2.0], mask=[False, True]))
