"""Trees: nested lists, tuples and dicts. `None` is an empty place, and all else is a leaf."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Final

from frit import errors

# Written as unions, these would be built again at every node of a tree.
_SEQUENCES: Final = (list, tuple)
_CONTAINERS: Final = (dict, list, tuple)


def map_leaves(f: Callable[[Any], object], tree: object) -> Any:
    """The same containers with `f` of each leaf."""
    if tree is None:
        return None
    if isinstance(tree, dict):
        mapped = copy.copy(tree)  # Keeps the class, and a defaultdict's factory.
        for key, value in tree.items():
            mapped[key] = map_leaves(f, value)
        return mapped
    if isinstance(tree, _SEQUENCES):
        items = [map_leaves(f, item) for item in tree]
        return tree._make(items) if hasattr(tree, "_make") else type(tree)(items)
    return f(tree)


def leaves_of(tree: object) -> list[Any]:
    if not isinstance(tree, _CONTAINERS):
        return [] if tree is None else [tree]
    leaves: list[Any] = []
    map_leaves(leaves.append, tree)
    return leaves


def with_leaves(tree: object, leaves: Iterable[object]) -> Any:
    remaining = iter(leaves)
    return map_leaves(lambda _: next(remaining), tree)


def paths_of(tree: object) -> list[str]:
    """The subscripts that lead to each leaf, such as `[0]['h']`."""
    if not isinstance(tree, _CONTAINERS):
        return [] if tree is None else [""]
    parts = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return [f"[{key!r}]{path}" for key, part in parts for path in paths_of(part)]


def _outline(tree: object) -> str:
    if isinstance(tree, dict):
        return f"a dict with the keys {list(tree)}"
    if isinstance(tree, _SEQUENCES):
        return f"a sequence of {len(tree)}"
    return "None" if tree is None else "a leaf"


def _match(name: str, tree: Any, whose: str, model: Any, *, may_stop_early: bool) -> list[Any]:
    if not isinstance(model, _CONTAINERS) and type(tree) is type(model):
        return leaves_of(tree)
    if isinstance(model, dict) and isinstance(tree, dict) and tree.keys() == model.keys():
        pairs = [(tree[key], part) for key, part in model.items()]
    elif isinstance(model, _SEQUENCES) and _outline(tree) == _outline(model):
        pairs = list(zip(tree, model, strict=True))
    elif not isinstance(tree, _CONTAINERS) and (
        may_stop_early or _outline(tree) == _outline(model)
    ):
        return [tree] * len(leaves_of(model))
    else:
        raise errors.ValueError(
            f"{name} must follow the structure of {whose}, but there is {_outline(tree)} in the "
            f"place of {_outline(model)}."
        )
    return [
        leaf
        for own, part in pairs
        for leaf in _match(name, own, whose, part, may_stop_early=may_stop_early)
    ]


def leaves_like(name: str, tree: object, whose: str, model: object) -> list[Any]:
    """The leaves of a tree with the model's structure, in the model's order."""
    return _match(name, tree, whose, model, may_stop_early=False)


def spread(name: str, tree: object, whose: str, model: object) -> list[Any]:
    """As `leaves_like`, but a leaf or `None` may stand for all the leaves of a whole branch."""
    return _match(name, tree, whose, model, may_stop_early=True)
