"""The names that a function's bytecode reads, and what it does with each."""

import functools
import itertools
from types import CodeType
from typing import Any, NamedTuple

# What can be known of an array without its elements.
OUTLINE = ("shape", "size", "ndim", "dtype", "device", "requires_grad")

_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", *_ATTRIBUTE_LOADS)


class Names(NamedTuple):
    """Those of the functions within it count too."""

    globals: frozenset[str]
    imports: frozenset[str]
    # The attributes are among these.
    every: frozenset[str]
    # Those of which it wants more than a length or an outline. Any text may be a key, and counts.
    used: frozenset[str]
    # Those that it calls, indexes or passes on, rather than take an attribute.
    whole: frozenset[str]


def _is_argument_of_len(steps: list[Any], place: int) -> bool:
    if "CALL" not in steps[place + 1].opname:
        return False
    while steps[place].opname == "LOAD_ATTR":
        place -= 1
    return (steps[place - 1].opname, steps[place - 1].argval) == ("LOAD_GLOBAL", "len")


@functools.lru_cache(256)
def names_in(code: CodeType) -> Names:
    import dis  # Like `inspect`, it is too slow to import with frit.

    steps = list(dis.get_instructions(code))
    used, whole = {each for each in code.co_consts if isinstance(each, str)}, set()
    for place, (step, after) in enumerate(itertools.pairwise(steps)):
        if step.opname not in _LOADS or _is_argument_of_len(steps, place):
            continue
        if after.opname not in _ATTRIBUTE_LOADS:
            whole.add(step.argval)
        elif after.argval not in OUTLINE:
            used.add(step.argval)
    own = (
        {each.argval for each in steps if each.opname == "LOAD_GLOBAL"},
        {each.argval for each in steps if each.opname == "IMPORT_NAME"},
        code.co_names,
        used | whole,
        whole,
    )
    inner = [names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return Names(*(frozenset().union(*each) for each in zip(own, *inner, strict=True)))
