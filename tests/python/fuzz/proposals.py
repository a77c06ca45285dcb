"""Each family adds a few lines on the value `x` to the builder `b`, or raises `Undefined`."""

import math

from support.formats import Undefined
from support.formulas import FORMULAS
from support.oracle import REDUCTIONS

NUMBERS = (True, 0, 1, 2, 3, -1, -7, 0.0, 0.1, 0.5, -2.5, 0.5 - 2j)
SMOOTH_OPS = (
    "add",
    "subtract",
    "multiply",
    "sin",
    "cos",
    "tanh",
    "atan",
    "erf",
    "sigmoid",
    "asinh",
)
MOST_PRODUCTS = 5_000_000
# The reference works out each of these in fractions.
MOST_FUSED_PRODUCTS = 2_000


def _with(shape, axis, extent):
    return (*shape[:axis], extent, *shape[axis + 1 :])


def _apply(b, x, op):
    operands = [x, *(b.value() for _ in range(FORMULAS[op].arity - 1))]
    if op == "where":
        operands[0] = b.converted(x, "bool")
    if op in ("signbit", "copysign"):  # The sign of a NaN is not specified.
        last = operands[-1]
        operands[-1] = b.add(f"where({b.add(f'isnan({last})')}, 1, {last})")
    elif len(operands) > 1 and b.chance(0.3):
        operands[b.choice([-1, -2])] = repr(0.5 if b.is_smooth else b.choice(NUMBERS))
    result = b.add(f"{op}({', '.join(operands)})")
    if op == "fma" and b.tensors[result].size > MOST_FUSED_PRODUCTS:
        raise Undefined


def arithmetic(b, x):
    _apply(b, x, b.choice(["add", "subtract", "multiply"]))


def elementwise(b, x):
    _apply(b, x, b.choice(SMOOTH_OPS if b.is_smooth else list(FORMULAS)))


def conversion(b, x):
    like = f"{b.choice(['zeros', 'ones'])}_like({x})"
    b.add(b.choice([f"astype({x}, {b.choice(b.dtypes)})"] * 4 + [like, f"full_like({x}, 1)"]))


def _index(b, x):
    def entry(extent):
        if extent and b.chance(0.2):
            return b.random.randrange(-extent, extent)
        ends = (b.choice([None, None, b.random.randint(-extent - 1, extent + 1)]) for _ in "ab")
        return slice(*ends, b.choice([1, 1, 2, 3, -1, -1, -2]))

    index = [entry(extent) for extent in b.shape(x)]
    start = b.random.randint(0, len(index))
    index[start : start + b.random.randint(0, 1)] = [...]
    if b.chance(0.3):
        index.insert(b.random.randint(0, len(index)), None)
    return repr(tuple(index))


def view(b, x):
    shape = b.shape(x)
    order = b.random.sample(range(len(shape)), len(shape))
    extents, merged = [shape[axis] for axis in order], b.random.randint(0, len(shape))
    usual = [
        f"permute_dims({x}, {order})",
        f"reshape({x}, {(math.prod(extents[:merged]), *extents[merged:])})",
        f"broadcast_to({x}, {(3, *shape)})",
        f"at({x}, {_index(b, x)})",
        f"at({x}, {_index(b, x)})",
    ]
    if b.chance(0.7):
        return b.add(b.choice(usual))
    axis, other = b.axis(x), b.axis(x)
    start = b.random.randint(0, shape[axis])
    if shape[axis] == 0:
        raise Undefined
    others = [
        f"transpose({x}, {axis}, {other})",
        f"matrix_transpose({x})",
        f"moveaxis({x}, {axis}, {other})",
        f"expand_dims({x}, axis={axis})",
        f"squeeze({x}, axis={axis})",
        f"flip({x}, axis={b.axes(x)})",
        f"narrow({x}, {axis}, {start}, {b.random.randint(0, shape[axis] - start)})",
        f"split({x}, [{start}], axis={axis})[{b.choice([0, 1])}]",
        f"broadcast_arrays({x}, {b.value()})[0]",
        f"meshgrid({x}, {x})[{b.choice([0, 1])}]",
        *[f"unstack({x}, axis={axis})[-1]"] * (shape[axis] < 100),
    ]
    return b.add(b.choice(others))


def rearrangement(b, x):
    axis, shape, dtype = b.axis(x), b.shape(x), b.dtype(x)
    match b.choice(["concat", "concat", "stack", "other", "other", "other"]):
        case "concat":
            other = b.shaped(_with(shape, axis, b.choice([0, 1, 3, shape[axis]])), dtype)
            b.add(f"concat([{', '.join(b.random.choices([x, other], k=3))}], axis={axis})")
        case "stack":
            b.add(f"stack([{x}, {b.shaped(shape, dtype)}], axis={axis})")
        case _:
            widths = [(b.choice([0, 0, 1]), b.choice([0, 0, 3])) for _ in shape]
            mode = b.choice(["constant", "edge", "reflect", "symmetric", "wrap"])
            calls = [
                f"copy({x})",
                f"asarray({x}, copy=True)",
                f"roll({x}, {b.random.randint(-9, 9)}, axis={b.choice([axis, None])})",
                f"tile({x}, (2, 1))",
                f"repeat({x}, {b.choice([0, 2, 3])}, axis={axis})",
                f"{b.choice(['tril', 'triu'])}({x}, k={b.random.randint(-2, 2)})",
                f"pad({x}, {widths}, {mode!r})",
            ]
            b.add(b.choice(calls))


def assignment(b, x):
    if b.chance(0.75):
        index = _index(b, x)
    else:
        index = b.indices([b.choice([1, 3, 20])], (*b.shape(x), 0)[0])
    old = b.add(f"at({x}, {index})")
    shape = b.shape(old)[b.choice([0, 0, 1]) :]
    new = b.add(f"add({old}, {old})") if b.chance(0.3) else b.shaped(shape, b.dtype(x))
    b.add(f"assigned({x}, {index}, {new})")


def indexing(b, x):
    axis, shape, dtype = b.axis(x), b.shape(x), b.dtype(x)
    count = b.choice([1, 2, 5, 40, shape[axis]])
    part = _with(shape, axis, count)
    op = b.choice(
        [
            "take",
            "index_select",
            "gather",
            "take_along_axis",
            "scatter",
            "scatter_add",
            "index_add",
            "slice_scatter",
        ]
    )
    if op == "slice_scatter":
        start = b.random.randint(0, max(0, shape[axis] - count))
        return b.add(f"{op}({x}, {b.shaped(part, dtype)}, axis={axis}, start={start})")
    is_vector = op in ("take", "index_select", "index_add")
    operands = [x, b.indices([count] if is_vector else part, shape[axis])]
    if op in ("scatter", "scatter_add", "index_add"):
        operands.append(b.shaped(part, dtype))
    return b.add(f"{op}({', '.join(operands)}, axis={axis})")


def reduction(b, x):
    others = ("prod", "var", "std", "any", "all", "count_nonzero", "logsumexp", "magnitude")
    op = b.choice(["sum", "mean"] if b.is_smooth else [*REDUCTIONS * 3, *others])
    b.add(f"{op}({x}, axis={b.axes(x)}, keepdims={b.chance(0.5)})")


def along_rows(b, x):
    smooth = ["softmax", "log_softmax", "cumulative_sum", "diff"]
    op = b.choice(smooth if b.is_smooth else [*smooth, "normalize", "cumulative_prod"])
    b.add(f"{op}({x}, axis={b.axis(x)})")


def sorting(b, x):
    axis = b.axis(x)
    match b.choice(["sort", "argsort", "topk", "searchsorted", "isin"]):
        case "topk":
            count = b.random.randint(0, min(9, b.shape(x)[axis]))
            b.add(f"topk({x}, {count}, axis={axis})[{b.choice([0, 1])}]")
        case "searchsorted":
            b.add(f"searchsorted({b.add(f'sort({b.shaped([7], b.dtype(x))})')}, {x})")
        case "isin":
            b.add(f"isin({x}, {b.shaped([b.choice([3, 70])], b.dtype(x))})")
        case op:
            b.add(f"{op}({x}, axis={axis}, descending={b.chance(0.5)})")


def shaped_by_values(b, x):
    calls = [f"unique_{part}({x})[1]" for part in ("all", "counts", "inverse")]
    b.add(b.choice([*calls, f"unique_values({x})", f"nonzero({x})[-1]"]))


def product(b, x):
    shape, dtype = b.shape(x), b.dtype(x)
    depth, columns = (0, *shape)[-1], b.choice([1, 3, 17, 40])
    if math.prod(shape) * columns > MOST_PRODUCTS:
        raise Undefined
    match b.choice(["matmul", "matmul", "gram", "vecdot", "tensordot", "einsum"]):
        case "matmul":
            b.add(f"matmul({x}, {b.shaped(b.choice([[depth], [depth, columns]]), dtype)})")
        case "gram" if math.prod(shape) < 5000:
            b.add(f"matmul({x}, {b.add(f'matrix_transpose({x})')})")
        case "tensordot":
            b.add(f"tensordot({x}, {b.shaped([depth, columns], dtype)}, axes=1)")
        case "einsum":
            b.add(f"einsum('...i,ji->j...', {x}, {b.shaped([columns, depth], dtype)})")
        case _:
            b.add(f"vecdot({x}, {b.shaped([depth], dtype)})")


def window(b, x):
    rank, dtype = b.choice([1, 2, 2, 3]), b.dtype(x)
    shape = (1, 1, 1, 1, 1, *b.shape(x))[-2 - rank :]
    if not 0 < math.prod(shape) < 20_000:
        raise Undefined
    x, channels = x if b.shape(x) == shape else b.shaped(shape, dtype), shape[1]
    taps, groups = [b.choice([1, 2, 3]) for _ in range(rank)], b.choice([1, channels])
    options = f"stride={b.choice([1, 2, 3])}, padding={b.choice([0, 1])}"
    spread = f"{options}, dilation={b.choice([1, 2])}, groups={groups}"
    match b.choice(["conv", "conv", "conv_transpose", "avg_pool", "max_pool", "upsample"]):
        case "conv":
            weight = b.shaped([b.choice([1, 2, 9]) * groups, channels // groups, *taps], dtype)
            b.add(f"conv{rank}d({x}, {weight}, {spread})")
        case "conv_transpose":
            b.add(f"conv_transpose{rank}d({x}, {b.shaped([channels, 2, *taps], dtype)}, {spread})")
        case "upsample" if rank < 3:
            b.add(f"upsample_nearest{rank}d({x}, {b.choice([1, 4, 9])})")
        case "avg_pool" | "max_pool" as op if rank == 2 and not (op == "max_pool" and b.is_smooth):
            b.add(f"{op}2d({x}, {tuple(taps)}, {options})")
        case _:
            raise Undefined


def attention(b, x):
    shape, dtype = b.shape(x), b.dtype(x)
    if len(shape) < 2 or not 0 < math.prod(shape) < 20_000:
        raise Undefined
    keys, lead = b.choice([1, 5, 40, 300]), shape[b.choice([0, 0, 1]) : -2]
    key, value = (b.shaped([*lead, keys, width], dtype) for width in (shape[-1], b.choice([3, 16])))
    kinds = [dtype] if b.is_smooth else [dtype, "bool"]
    mask = b.shaped([b.choice([1, shape[-2]]), keys], b.choice(kinds)) if b.chance(0.5) else None
    b.add(f"attend({x}, {key}, {value}, {mask}, {b.chance(0.5)})")


def transform(b, x):
    shape, dtype = (1, 1, 1, *b.shape(x))[-3:], b.dtype(x)
    if "float" not in dtype or not 0 < math.prod(shape) < 20_000:
        raise Undefined
    weights = {"dense": [shape[2], 9], "convolution": [4, shape[1], 3], "attention": [7, shape[2]]}
    name, how = b.choice(list(weights)), b.choice(["jvp", "vmap", "checkpoint"])
    x, weight = b.shaped(shape, dtype), b.shaped(weights[name], dtype)
    b.add(f"transformed({how!r}, {name!r}, {x}, {weight})")


def backward(b, x):
    if not b.leaves:
        raise Undefined
    b.add(b.choice([f"backward({x}, {b.choice(b.leaves)})"] * 3 + [f"stop_gradient({x})"]))


# Each with how often it is tried.
SMOOTH_FAMILIES = {
    arithmetic: 8,
    elementwise: 12,
    view: 8,
    rearrangement: 3,
    assignment: 3,
    indexing: 3,
    reduction: 5,
    along_rows: 2,
    product: 3,
    window: 3,
    attention: 2,
    transform: 2,
    backward: 1,
}
FAMILIES = SMOOTH_FAMILIES | {elementwise: 30, conversion: 3, sorting: 2, shaped_by_values: 0.5}
