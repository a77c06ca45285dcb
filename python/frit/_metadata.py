"""Python's values as GGUF's types, and back. Types are spelled as by C++'s `MetadataValue::type`.

A plain value is saved as the type that llama.cpp expects. So a loaded value is plain if that is its
type, and otherwise of a subclass that remembers the type.
"""

import math
from typing import Any

from frit import errors

_LIST = "list of "
_LISTS = "list of lists"
_WIDENED = {"float16": "float32", "bfloat16": "float32"}
_DTYPES = {"bool", "float32", "float64"} | {
    f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}
_INTEGERS = {
    "uint32": range(2**32),
    "int32": range(-(2**31), 2**31),
    "int64": range(-(2**63), 2**63),
    "uint64": range(2**64),
}
_FLOAT32_LEAST, _FLOAT32_MOST = 2.0**-149, 2.0**128 - 2.0**104
_MAX_NESTING = 16

# Keys that end so hold floats, though they are often written as whole numbers.
_FLOAT_KEYS = (
    ".freq_base",
    ".freq_base_swa",
    ".rope.scaling.factor",
    "_softcapping",
    "tokenizer.ggml.scores",
)


class TypedInt(int):
    gguf_type: str


class TypedFloat(float):
    gguf_type: str


class TypedList(list[Any]):
    gguf_type: str


def _item_type(key: str, items: Any, is_list: bool) -> str:
    """The usual type for all of these plain numbers or strings."""
    classes = set(map(type, items))
    if all(issubclass(each, str) for each in classes):
        return "string"
    if classes == {bool}:
        return "bool"
    if bool in classes or not all(issubclass(each, int | float) for each in classes):
        names = " and ".join(sorted(each.__name__ for each in classes))
        raise TypeError(
            f"must be a str, a bool, a number or a list of one of these, but has {names}"
        )
    if key.endswith(_FLOAT_KEYS) or any(issubclass(each, float) for each in classes):
        sizes = [size for size in map(abs, items) if 0 < size < math.inf] or [1]
        fits = min(sizes) >= _FLOAT32_LEAST and max(sizes) <= _FLOAT32_MOST
        return "float32" if fits else "float64"
    least, most = int(min(items)), int(max(items))
    for name, values in _INTEGERS.items():
        if least in values and most in values and not (is_list and name == "uint32"):
            return name
    raise ValueError("does not fit in 64 bits")


def _encode_array(key: str, array: Any, depth: int) -> tuple[str, Any]:
    """NumPy's scalars and arrays, and tensors, keep their dtype."""
    name = getattr(array.dtype, "name", None) or str(array.dtype).rpartition(".")[2]
    name = _WIDENED.get(name, name)
    if array.ndim > 1:
        return _encode(key, list(array), depth)
    if name not in _DTYPES:
        return _encode(key, array.tolist(), depth)
    return _LIST * array.ndim + name, array.tolist()


def _encode_list(key: str, items: Any, depth: int) -> tuple[str, Any]:
    if depth == _MAX_NESTING:
        raise ValueError(f"has lists that are nested too deeply; the limit is {_MAX_NESTING}")
    if getattr(items, "gguf_type", _LISTS) != _LISTS or (
        isinstance(items, TypedList) and not items
    ):
        return items.gguf_type, items
    if set(map(type, items)) <= {str, bool, int, float}:
        return _LIST + _item_type(key, items, True), items
    encoded = [_encode(key, item, depth + 1) for item in items]
    types, values = {name for name, _ in encoded}, [value for _, value in encoded]
    if all(name.startswith(_LIST) for name in types):
        return _LISTS, encoded
    if len(types) == 1 and hasattr(items[0], "dtype"):
        return _LIST + types.pop(), values
    return _LIST + _item_type(key, values, True), values


def _encode(key: str, value: Any, depth: int) -> tuple[str, Any]:
    if isinstance(value, TypedInt | TypedFloat):
        return value.gguf_type, value
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        return _encode_array(key, value, depth)
    if isinstance(value, bytes):
        return _LIST + "uint8", value
    if isinstance(value, list | tuple):
        return _encode_list(key, value, depth)
    return _item_type(key, [value], False), value


def encode(op: str, key: str, value: object) -> tuple[str, Any]:
    """The type to save, and the value as Python's own. A list of lists holds such pairs."""
    try:
        return _encode(key, value, 0)
    except (TypeError, ValueError) as cause:
        kind = errors.TypeError if isinstance(cause, TypeError) else errors.ValueError
        raise kind(f"{op}: the metadata's {key!r} {cause}.") from None


def decode(key: str, gguf_type: str, value: Any) -> object:
    """The plain value, or an equal one that `encode` gives that type."""
    # If one item needs a type that holds them all, so does the list.
    sample = value[:1] if isinstance(value, list) else value
    if _encode(key, sample, 0)[0] == gguf_type:
        return value
    typed = {int: TypedInt, float: TypedFloat, list: TypedList}[type(value)](value)
    typed.gguf_type = gguf_type
    return typed
