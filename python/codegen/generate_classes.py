"""Writes the Python classes of the layers and optimisers, from the extension's descriptions.

The build runs it: python generate_classes.py PACKAGE_FOLDER
"""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from frit import _nn

PRELUDE = '''"""Written by generate_classes.py from the C++ definitions. Do not edit."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from frit import _nn
from frit._core import Device, DType, Tensor
'''

# The extension's hints say all that it takes. A class shows the plain types.
PLAIN_TYPES = {
    r"\b(frit|_core|_?nn)\.": "",
    "SupportsIndex": "int",
    "SupportsFloat": "float",
    "_Integers": "int | Sequence[int]",
    "_TensorLike": "Tensor",
    "_DTypeLike": "DType | type",
}


def plain(hint: str) -> str:
    for pattern, replacement in PLAIN_TYPES.items():
        hint = re.sub(pattern, replacement, hint)
    return hint


def declaration(name: str, hint: str, default: object = inspect.Parameter.empty) -> str:
    if default is None and not hint.endswith("None"):
        hint += " | None"
    value = "" if default is inspect.Parameter.empty else f" = {default!r}"
    return f"{name}: {plain(hint)}{value}"


def passed(name: str, hint: str) -> str:
    return f"bool({name})" if hint == "bool" else name


def arguments(kind: dict[str, Any]) -> list[Any]:
    """Each is a name, a hint, a default, and whether it becomes an attribute."""
    return [*kind["required"], *kind["optional"], *kind["keyword_only"]]


def heading(kind: dict[str, Any], module: str) -> str:
    name, base, doc = kind["name"], kind["base"], kind["doc"]
    return f"class {name}({base}):\n    {doc!r}\n    __module__ = {module!r}"


def init_heading(kind: dict[str, Any], first: list[str], last: list[str]) -> str:
    listed = [*first, *(declaration(*each[:2]) for each in kind["required"])]
    listed += [*(declaration(*each[:3]) for each in kind["optional"]), *last]
    if kind["keyword_only"]:
        listed += ["*", *(declaration(*each[:3]) for each in kind["keyword_only"])]
    return f"\n    def __init__({', '.join(listed)}) -> None:"


def forward(kind: dict[str, Any]) -> Iterator[str]:
    function = getattr(_nn, f"forward_{kind['name']}")
    signature = inspect.signature(function)
    listed, given = ["self"], ["self"]
    for each in list(signature.parameters.values())[1:]:
        by_name = each.kind == each.KEYWORD_ONLY
        listed += ["*"] * (by_name and "*" not in listed)
        listed.append(declaration(each.name, each.annotation, each.default))
        given.append(f"{each.name}=" * by_name + passed(each.name, each.annotation))
    yield f"\n    def forward({', '.join(listed)}) -> {plain(signature.return_annotation)}:"
    if doc := function.__doc__.partition("\n")[2].strip():
        yield f"        {doc!r}"
    result = f"_nn.{function.__name__}({', '.join(given)})"
    if kind["base"] == "InPlace":
        result = f"overwrite(type(self).__name__, x, {result}) if self.inplace else {result}"
    yield f"        return {result}"


def layer(kind: dict[str, Any], parts: list[tuple[str, str, bool]]) -> Iterator[str]:
    yield heading(kind, "frit.nn")
    for name, part, is_optional in parts:
        yield f"    {declaration(name, part, None) if is_optional else declaration(name, part)}"
    # A pickle from before an argument was added has no attribute for it.
    for name, hint, default, is_attribute in (*kind["optional"], *kind["keyword_only"]):
        if is_attribute:
            yield f"    {declaration(name, hint, default)}"
    if vacancies := {name: part.lower() for name, part, is_optional in parts if is_optional}:
        yield f"    _vacancies = {vacancies}"
    hints = {name: hint for name, hint, _, _ in arguments(kind)}
    choices = {name: hint for name, hint in hints.items() if hint.startswith("Literal")}
    if strings := {name: re.findall("'(.*?)'", hint) for name, hint in choices.items()}:
        yield f"    _choices = {strings}"
    has_inplace = kind["base"] == "InPlace"
    yield init_heading(kind, ["self"], ["inplace: bool = False"] * has_inplace)
    yield f"        parts = _nn.new_{kind['name']}({', '.join(hints)})"
    for name, hint, _, is_attribute in arguments(kind):
        if is_attribute:
            yield f"        self.{name} = {passed(name, hint)}"
    if has_inplace:
        yield "        if inplace:\n            self.inplace = True"
    yield "        vars(self).update(parts)"
    yield from forward(kind)


def optimizer(kind: dict[str, Any]) -> Iterator[str]:
    yield heading(kind, "frit.optim")
    yield f"    _kind: Any = _nn.{kind['name']}"
    yield init_heading(kind, ["self", "params: Parameters"], [])
    options = ", ".join(f"{name!r}: {name}" for name, *_ in arguments(kind))
    yield f"        Optimizer.__init__(self, params, {{{options}}})"


def write(path: Path, imports: str, names: list[str], classes: list[Iterator[str]]) -> None:
    sections = [f"{PRELUDE}{imports}\n\n__all__ = {names}", *map("\n".join, classes)]
    path.write_text("\n\n\n".join(sections) + "\n", encoding="utf-8")


def main(package: Path) -> None:
    layers = [describe() for describe in _nn._layers]
    write(
        package / "nn/_generated_layers.py",
        "from frit._nn import Buffer, KVCache, Parameter\n"
        "from frit.nn._bases import InPlace, Layer, Recurrent, Tracking, overwrite",
        [kind["name"] for kind, _ in layers],
        [layer(*each) for each in layers],
    )
    functions = f"from frit._nn import {', '.join(_nn._functions)}"
    write(package / "nn/_generated_functions.py", functions, _nn._functions, [])
    write(
        package / "_generated_optimizers.py",
        "from frit._optimizer import Optimizer, Parameters",
        [kind["name"] for kind in _nn._optimizers],
        [optimizer(kind) for kind in _nn._optimizers],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
