"""A program is lines of Python, each one call on earlier results, in frit's names."""

import functools
import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import frit
from support import DTYPES, assigned, sample, to_numpy
from support.formats import kind, parts

_NAME = re.compile(r"\bv\d+\b")


class Line(NamedTuple):
    name: str
    call: str
    # Whether its handle lives to the end even if later lines read it. That decides what may fuse,
    # and what may be changed in place.
    kept: bool = False
    # Whether it is evaluated at once.
    evaluated: bool = False

    @property
    def op(self) -> str:
        return self.call.partition("(")[0]

    @property
    def reads(self) -> list[str]:
        return _NAME.findall(self.call)

    def renamed(self, old: str, new: str) -> "Line":
        return self._replace(call=re.sub(rf"\b{old}\b", new, self.call))

    def value(self, functions: dict[str, Any], values: dict[str, Any]) -> Any:
        return eval(_compiled(self.call), functions, values)


Program = Sequence[Line]
_compiled = functools.lru_cache(256)(lambda call: compile(call, "<line>", "eval"))


def data(shape, dtype, seed):
    return sample(np.random.default_rng(seed), shape, dtype)


def moderate(shape, dtype, seed):
    return np.asarray(np.random.default_rng(seed).uniform(-2, 2, shape), dtype)


def layer(name, tanh, conv1d, attend):
    """For an input that is ([batch,] channels, length), and a weight."""
    return {
        "dense": lambda x, w: tanh(x @ w),
        "convolution": lambda x, w: tanh(conv1d(x, w, padding=1)),
        "attention": lambda x, w: attend(x, w, w, None, True),
    }[name]


def _attend(query, key, value, mask, is_causal):
    return frit.nn.scaled_dot_product_attention(query, key, value, mask, is_causal=is_causal)


def _transformed(transform, name, x, w):
    f = layer(name, frit.tanh, frit.conv1d, _attend)
    if transform == "jvp":
        return frit.jvp(f, (x, w), (x, w))[1]
    return (frit.vmap(f, (0, None)) if transform == "vmap" else frit.checkpoint(f))(x, w)


def functions_on(device: frit.Device | str) -> dict[str, Any]:
    return vars(frit) | {
        "data": lambda *arguments: frit.asarray(data(*arguments), device=device),
        "moderate": lambda *arguments: frit.asarray(moderate(*arguments), device=device),
        "at": lambda x, index: x[index],
        "assigned": assigned,
        "attend": _attend,
        "transformed": _transformed,
        "backward": lambda y, leaf: frit.backward(frit.sum(frit.real(y)))[leaf],
    }


# The names that mean the same to every library.
COMMON = {"slice": slice, "Ellipsis": ...} | {name: name for name in DTYPES}


def _dropped_after(program: Program) -> Iterator[list[str]]:
    last_reader = {name: line for line in program for name in line.reads}
    for line in program:
        yield [x.name for x in program if last_reader.get(x.name) is line and not x.kept]


def run(
    program: Program, device: frit.Device | str = "cpu", given: dict[str, frit.Tensor] | None = None
) -> dict[str, frit.Tensor]:
    """The results that still have handles at the end. `given` ones replace their lines."""
    functions, values = functions_on(device), dict(given or {})
    for line, dropped in zip(program, _dropped_after(program), strict=True):
        if line.name not in values:
            values[line.name] = line.value(functions, values)
        for name in dropped:
            del values[name]
        if line.evaluated:
            frit.eval(values[line.name])
    return values


def source(program: Program) -> str:
    lines = []
    for line, dropped in zip(program, _dropped_after(program), strict=True):
        after = [f"del {name}" for name in dropped] + [f"eval({line.name})"] * line.evaluated
        lines.append("; ".join([f"{line.name} = {line.call}", *after]))
    return "\n".join(lines)


def digest(tensor: frit.Tensor) -> str:
    """Of its shape, dtype and bits. All NaNs count as one."""
    array = to_numpy(tensor)
    summary = hashlib.sha1(f"{array.dtype.num}{array.shape}".encode())
    for part in parts(array):
        canonical = np.where(np.isnan(part), np.nan, part) if kind(part) == "f" else part
        summary.update(canonical.tobytes())
    return summary.hexdigest()
