"""Convolutions, pooling and upsampling, with their gradients."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run
from conformance.inputs import Shape

Program = tuple[Callable[..., frit.Tensor], Sequence[Shape]]
IMAGES = (2, 4, 9, 11)

FORMS: dict[str, dict[str, Program]] = {
    "plain": {
        "conv1d": (partial(frit.conv1d, padding=1, groups=2), [(2, 4, 70), (6, 2, 3), (6,)]),
    },
    "strided": {
        "conv2d": (
            partial(frit.conv2d, stride=(2, 3), padding=(1, 2), dilation=(1, 2)),
            [IMAGES, (5, 4, 3, 2)],
        ),
    },
    "long": {
        "conv3d": (
            partial(frit.conv3d, stride=(1, 2, 1), padding=1),
            [(2, 11, 4, 9, 8), (10, 11, 3, 3, 3)],
        ),
        "depthwise": (partial(frit.conv2d, padding=1, groups=4), [(3, 4, 9, 11), (4, 1, 3, 3)]),
    },
    "transposed": {
        "conv_transpose1d": (partial(frit.conv_transpose1d, stride=3), [(4, 9), (4, 3, 4)]),
        "conv_transpose2d": (
            partial(frit.conv_transpose2d, stride=2, padding=1, output_padding=1, groups=2),
            [IMAGES, (4, 3, 4, 4)],
        ),
    },
    "pooling": {
        "max_pool2d": (partial(frit.max_pool2d, kernel_size=3, stride=2, padding=1), [IMAGES]),
        "apart": (partial(frit.max_pool2d, kernel_size=2, stride=(2, 3)), [IMAGES]),
        "overlapping": (
            partial(frit.max_pool2d, kernel_size=(4, 9), stride=1, padding=(0, 3)),
            [IMAGES],
        ),
        "avg_pool2d": (partial(frit.avg_pool2d, kernel_size=(3, 9), stride=2, padding=1), [IMAGES]),
    },
    "upsampling": {
        "upsample_nearest1d": (partial(frit.upsample_nearest1d, size=82), [(3, 2)]),
        "upsample_nearest2d": (partial(frit.upsample_nearest2d, size=(20, 7)), [IMAGES]),
    },
}


def _with_gradients(programs: Mapping[str, Program], dtype: str, run: Run) -> Iterator[Batch]:
    for name, (function, shapes) in programs.items():
        operands = [frit.track(run.put(inputs.moderate(run, shape, dtype))) for shape in shapes]
        results = {name: function(*operands)}
        cotangent = run.put(inputs.moderate(run, results[name].shape, dtype))
        derivatives = frit.backward(frit.sum(results[name] * cotangent))
        yield Batch(results | {f"{name} by {i}": derivatives[x] for i, x in enumerate(operands)})


def _tangents_of_maxima(run: Run) -> Iterator[Batch]:
    """Their zeros keep their signs."""
    x = run.put(inputs.moderate(run, IMAGES, "float32"))
    for size in (2, 3):
        pool = partial(frit.max_pool2d, kernel_size=size, stride=2)
        yield Batch({f"of {size}": frit.jvp(pool, (x,), (-x * (x < 1),))[1]})


def window_cases() -> Iterator[Case]:
    yield Case("windows/tangents", _tangents_of_maxima, essential=True)
    for dtype in ("float16", "bfloat16", "float32", "float64"):
        for form, programs in FORMS.items():
            essential = (dtype, form) == ("float32", "plain")
            program = partial(_with_gradients, programs, dtype)
            yield Case(f"windows/{dtype}/{form}", program, dtype, essential)
