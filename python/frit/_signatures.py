"""Lets `inspect.signature` see the extension's functions, from the first line of their help."""

import inspect
from typing import Any


def signature_of(function: object) -> inspect.Signature:
    first_line = str(function.__doc__).splitlines()[0]
    defined: dict[str, Any] = {}
    try:
        exec(f"from __future__ import annotations\ndef {first_line}: ...", {}, defined)
    except NameError as error:  # `inspect`'s callers expect a ValueError.
        raise ValueError(f"{first_line} has a default that is no literal.") from error
    return inspect.signature(defined[first_line.partition("(")[0]])
