"""Checks that each C++ file includes only what its layer may know.

Usage: python tools/check_layers.py [root of the checkout]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder of src/ may include itself and those before it, except for the ones listed beside it.
LAYERS: dict[str, set[str]] = {
    "base": set(),
    "ir": set(),
    "lang": set(),
    "math": set(),
    "runtime": set(),
    "backends": {"math"},
    "graph": {"backends"},
    "fusion": {"backends"},
    "tensor": set(),
    "ops": {"backends"},
    "autodiff": {"backends"},
    "kernel": {"backends"},
}

# Folders that may include only the public headers and their own.
USERS = {"examples", "include"}
# These may also include src/internal, which adds to those headers, and the way to raise errors.
CLIENTS = {"src/io", "src/nn", "src/distributed", "src/internal", "python", "tools"}
ERRORS = Path("src/base/error.hpp")

# The public headers that the layers before `tensor` may include. The rest bring in Tensor.
BASE_HEADERS = {
    "checked_index.hpp",
    "dtype.hpp",
    "error.hpp",
    "library.hpp",
    "scalar.hpp",
    "shape.hpp",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def folder_of(file: Path) -> str:
    """The layer's folder, such as "src/ir" or "python", for a path relative to the root."""
    return "/".join(file.parts[: 2 if file.parts[0] == "src" else 1])


def resolve(root: Path, file: Path, name: str) -> Path | None:
    """The project's file that `#include name` in `file` refers to, or None for any other."""
    for folder in (file.parent, Path("src"), Path("include")):
        found = (root / folder / name).resolve()
        if found.is_file() and found.is_relative_to(root):
            return found.relative_to(root)
    return None


def may_include(file: Path, header: Path) -> bool:
    source, target = folder_of(file), folder_of(header)
    if source == target:
        return True
    if source in USERS:
        return target == "include"
    is_api = target in ("include", "src/internal")
    if source in CLIENTS:
        return is_api or header == ERRORS
    layer, other = source.removeprefix("src/"), target.removeprefix("src/")
    if is_api:
        other = "base" if header.name in BASE_HEADERS else "tensor"
    order = list(LAYERS)
    return other in order[: order.index(layer) + 1] and other not in LAYERS[layer]


def violations(root: Path) -> Iterator[str]:
    """One message for each include that breaks the order, and for each file outside any layer."""
    for top in ("include", "src", "python", "examples", "tools"):
        for path in sorted((root / top).rglob("*.[ch]pp")):
            file = path.relative_to(root)
            folder = folder_of(file)
            if folder not in USERS | CLIENTS and folder.removeprefix("src/") not in LAYERS:
                yield f"{file}: {folder} is not a layer. Add it to tools/check_layers.py."
                continue
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
                match = INCLUDE.match(line)
                header = resolve(root, file, match[1]) if match else None
                if header is not None and not may_include(file, header):
                    yield f"{file}:{number}: {folder} may not include {header}."


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    messages = list(violations(root.resolve()))
    for message in messages:
        print(message)
    return 1 if messages else 0


if __name__ == "__main__":
    sys.exit(main())
