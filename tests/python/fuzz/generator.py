"""Seeded random programs. Lines are tried on lazy tensors, so frit itself says which fit."""

import contextlib
import math
import random
from collections.abc import Sequence

import frit
from fuzz.program import Line, Program, functions_on
from fuzz.proposals import FAMILIES, SMOOTH_FAMILIES
from support import DTYPES
from support.formats import Undefined

EXTENTS = (0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8, 16, 17, 33, 70)
# Large enough to be split between threads, and for reductions to take several blocks.
LARGE_SHAPES = ((300, 517), (150_001,), (40_000, 3), (3, 40_000), (9, 130, 129))
MOST_ELEMENTS = 200_000
INPUTS = 4


class Builder:
    """What a proposal works with. Values are known by their names."""

    def __init__(self, seed: int, dtypes: Sequence[str], is_smooth: bool) -> None:
        self.random = random.Random(seed)
        self.choice = self.random.choice
        self.is_smooth = is_smooth
        self.dtypes = dtypes
        self.lines: list[Line] = []
        self.tensors: dict[str, frit.Tensor] = {}
        self.leaves: list[str] = []
        self._functions = functions_on("cpu")

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def shape(self, x: str) -> tuple[int, ...]:
        return self.tensors[x].shape

    def dtype(self, x: str) -> str:
        return str(self.tensors[x].dtype)

    def add(self, call: str) -> str:
        line = Line(f"v{len(self.lines)}", call, self.chance(0.15), self.chance(0.08))
        try:
            tensor = line.value(self._functions, self.tensors)
        except (ValueError, TypeError, IndexError) as refusal:
            if not isinstance(refusal, frit.Error):
                raise
            raise Undefined from None
        if math.prod(max(n, 1) for n in tensor.shape) > MOST_ELEMENTS or tensor.ndim > 6:
            raise Undefined
        self.lines.append(line)
        self.tensors[line.name] = tensor
        return line.name

    def new(self, shape: Sequence[int], dtype: str) -> str:
        if math.prod(shape) > MOST_ELEMENTS:
            raise Undefined
        maker = "moderate" if self.is_smooth and "float" in dtype else "data"
        return self.add(f"{maker}({tuple(shape)}, {dtype!r}, {self.random.randrange(1000)})")

    def value(self) -> str:
        """Mostly a recent one, which makes long chains."""
        names = [x for x in self.tensors if not self.is_smooth or "float" in self.dtype(x)]
        return self.choice([names[-1], self.choice(names)])

    def converted(self, x: str, dtype: str) -> str:
        return x if self.dtype(x) == dtype else self.add(f"astype({x}, {dtype})")

    def shaped(self, shape: Sequence[int], dtype: str) -> str:
        """An earlier value if one has as many elements, and otherwise new data."""
        fitting = [name for name, x in self.tensors.items() if x.size == math.prod(shape)]
        if not fitting or self.chance(0.2):
            return self.new(shape, dtype)
        x = self.converted(self.choice(fitting), dtype)
        return x if self.shape(x) == tuple(shape) else self.add(f"reshape({x}, {tuple(shape)})")

    def indices(self, shape: Sequence[int], extent: int) -> str:
        if extent == 0:
            raise Undefined
        whole = self.new(shape, "int64") if self.is_smooth else self.shaped(shape, "int64")
        return self.add(f"remainder({whole}, {extent})")

    def axis(self, x: str) -> int:
        if not self.shape(x):
            raise Undefined
        return self.random.randrange(len(self.shape(x)))

    def axes(self, x: str) -> int | tuple[int, ...] | None:
        rank = len(self.shape(x))
        chosen = self.random.sample(range(rank), self.random.randint(0, rank))
        axes = tuple(axis - self.choice([0, rank]) for axis in chosen)
        return self.choice([None, axes, axes, axes[0] if axes else None])

    def add_inputs(self) -> None:
        shape = tuple(self.random.choices(EXTENTS, k=self.choice([0, 1, 2, 2, 2, 3, 3, 4])))
        if self.chance(1 / 40) or math.prod(max(n, 1) for n in shape) > MOST_ELEMENTS:
            shape = self.choice(LARGE_SHAPES)
        common = [] if self.is_smooth else ["float32"] * 6
        dtypes = self.random.choices([*self.dtypes, *common], k=3)
        self.new(shape, dtypes[0])
        for _ in range(INPUTS - 1):
            trailing = shape[self.choice([0, 0, 0, 1, 2]) :]
            self.new([self.choice([1, n, n, n]) for n in trailing], self.choice(dtypes))

    def attempt(self, proposal) -> None:
        count, leaves = len(self.lines), len(self.leaves)
        with contextlib.suppress(Undefined):
            return proposal(self, self.value())
        del self.leaves[leaves:]
        while len(self.lines) > count:
            del self.tensors[self.lines.pop().name]


def is_smooth(seed: int) -> bool:
    """Such a program is well conditioned, so that its gradients can be held against PyTorch's."""
    return seed % 8 == 0


def generate(seed: int, dtypes: Sequence[str] = DTYPES, without: Sequence[str] = ()) -> Program:
    """It starts with `INPUTS` lines of data. `without` names families of proposals."""
    smooth = is_smooth(seed) and "float64" in dtypes
    builder = Builder(seed, ["float64"] if smooth else dtypes, smooth)
    weights = SMOOTH_FAMILIES if smooth else FAMILIES
    families = [each for each in weights if each.__name__ not in without]
    builder.add_inputs()
    is_tracked = "backward" not in without and (smooth or builder.chance(0.3))
    for name in list(builder.tensors) if is_tracked else ():
        if frit.isdtype(builder.tensors[name].dtype, ("real floating", "complex floating")):
            builder.leaves.append(builder.add(f"track({name})"))
    length = len(builder.lines) + builder.random.randint(3, 16)
    while len(builder.lines) < length:
        builder.attempt(builder.random.choices(families, [weights[x] for x in families])[0])
    for leaf in builder.leaves[:2]:
        builder.attempt(lambda own, y, leaf=leaf: own.add(f"backward({y}, {leaf})"))
    return builder.lines
