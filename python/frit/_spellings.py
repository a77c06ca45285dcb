"""Errors that give frit's spelling of a name or a keyword from NumPy or PyTorch.

This is imported when an attribute or a call has already failed, or with `frit.nn`.
"""

import functools
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from frit import _nn, errors
from frit._core import Tensor
from frit._spelling_table import TABLE

# The table's names for tensors. Its other names before a dot are modules, `model` and `optimizer`.
_TENSORS = ("x", "a", "v", "z", "loss", "leaf")
# Modules whose functions take a tensor first, and then the others.
_OPERATIONS = ("frit", "frit.linalg", "frit.fft")
_MODULES = (*_OPERATIONS, "frit.random", "frit.nn")


def _subject(theirs: str) -> str:
    """Such as "random.rand", "x.view" or "dim="."""
    name = re.split(r"[(\[ ]", theirs)[0]
    owner, dot, rest = name.partition(".")
    return f"x.{rest}" if dot and owner in _TENSORS else name


_ROWS = [(_subject(row[0]), *row) for rows in TABLE.values() for row in rows]


def _sentences(first: str, remarks: list[str]) -> str:
    return " ".join(f"{each}." for each in (first, *remarks))


def _from_table(subject: str) -> str:
    """The rows of that name, and of the names inside it if it is a module's."""
    return " ".join(
        _sentences(f"For `{theirs}`, write `{ours}`", remarks)
        for each, theirs, ours, *remarks in _ROWS
        if each == subject or (each.startswith(f"{subject}.") and each[:2] != "x.")
    )


def _has_function(module: str, name: str) -> bool:
    """Without importing a module that waits until it is used."""
    if module == "frit.nn":
        return name in _nn._functions
    loaded = sys.modules.get(module) or sys.modules.get(module.replace(".", "._"))
    return loaded is not None and callable(vars(loaded).get(name))


def _path_among(modules: tuple[str, ...], name: str) -> str | None:
    return next((f"{each}.{name}" for each in modules if _has_function(each, name)), None)


def _for_method(name: str) -> Iterator[str]:
    yield _from_table(f"x.{name}")
    if path := _path_among(_OPERATIONS, name):
        yield f"It is a function: write `{path}(x, ...)`."
    yield _from_table(name)
    if name.endswith("_"):
        plain = name.rstrip("_")
        in_place = "No method works in place: assign the result."
        if plain in vars(Tensor):
            yield f"Write `x = x.{plain}(...)`. {in_place}"
        yield from (f"{each} {in_place}" for each in _for_method(plain) if each)


def _for_member(module: str, name: str) -> Iterator[str]:
    yield _from_table(f"{module}.{name}".removeprefix("frit."))
    if module == "frit" and name in vars(Tensor):
        call = "(...)" if callable(vars(Tensor)[name]) else ""
        yield f"Tensors have it: write `x.{name}{call}`."
    if path := _path_among(_MODULES, name):
        yield f"Write `{path}`."
    yield _from_table(name) or _from_table(f"x.{name}")


def _for_draw(name: str) -> Iterator[str]:
    how = "Draws are functions, which take the generator as `generator=`."
    if advice := _from_table(f"random.{name}"):
        yield f"{advice} {how}"
    if _has_function("frit.random", name):
        yield f"Write `frit.random.{name}(...)`. {how}"


@functools.lru_cache(1024)  # Other libraries call `hasattr` in loops.
def _best(advice: Callable[..., Iterator[str]], *names: str) -> str:
    return next(filter(None, advice(*names)), "")


def _no_attribute(owner: str, name: str, advice: str) -> AttributeError:
    text = f"{owner} has no attribute {name!r}"
    # With a name and no object, Python adds no guess of its own.
    return AttributeError(f"{text}. {advice}", name=name) if advice else AttributeError(text)


def for_module(module: str, name: str) -> AttributeError:
    """The error for a name that one of frit's modules lacks."""
    return _no_attribute(f"module {module!r}", name, _best(_for_member, module, name))


def for_attribute(owner: object, name: str) -> AttributeError | None:
    """The same for a tensor or a generator, unless it has the attribute, which has raised."""
    if hasattr(type(owner), name):
        return None
    advice = _best(_for_method if isinstance(owner, Tensor) else _for_draw, name)
    return _no_attribute(f"{type(owner).__name__!r} object", name, advice)


def _for_keyword(keyword: str, known: set[str]) -> Iterator[str]:
    for subject, _, ours, *remarks in _ROWS:
        if subject == f"{keyword}=" and (not ours.endswith("=") or ours[:-1] in known):
            how = "Write" if ours.endswith("=") else "Do without it, as in"
            yield _sentences(f"It has no `{subject}`. {how} `{ours}`", remarks)


def for_call(function: Any, keywords: tuple[str, ...] | None) -> TypeError | None:
    """The error for arguments that do not fit one of the extension's functions, if it has hints."""
    signatures = " ".join(each[0] for each in function.__nb_signature__)
    known = set(re.findall(r"(\w+):", signatures))
    hints = [next(_for_keyword(each, known), "") for each in keywords or () if each not in known]
    path = f"{function.__module__}.{function.__name__}"
    hints.append(_from_table(re.sub(r"^frit\.(_core\.|_)?", "", path)))
    if not any(hints):
        return None
    usage = function.__doc__.splitlines()[0]
    return errors.TypeError(
        f"{function.__name__}: the arguments do not fit. {' '.join(filter(None, hints))} "
        f"It takes:\n    {usage}"
    )


class _Missing:
    """An attribute that only raises. Unlike `__getattr__`, it does not slow the others."""

    def __init__(self, subject: str) -> None:
        self._subject = subject

    def __get__(self, instance: object, owner: type) -> NoReturn:
        name, advice = self._subject.partition(".")[2], _from_table(self._subject)
        raise _no_attribute(f"{owner.__name__!r} object", name, advice)


def give_hints(kind: type, called: str) -> None:
    """For a class written in Python, whose instances the table calls so."""
    for subject, *_ in _ROWS:
        owner, _, name = subject.partition(".")
        if owner == called:
            setattr(kind, name, _Missing(subject))
