"""Checks that each C++ file includes only what its layer may know, and that only src/platform
knows the operating system.

Usage: python tools/check_layers.py [root of the checkout]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder of src/ may include itself and those before it, except for the ones listed beside it.
LAYERS: dict[str, set[str]] = {
    "base": set(),
    "platform": set(),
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
    "loops": {"backends"},
}

# Folders that may include only the public headers and their own.
USERS = {"examples", "include"}
# These may also include src/internal, which adds to those headers, src/platform, and the way to
# raise errors.
CLIENTS = {"src/io", "src/nn", "src/distributed", "src/internal", "python", "tools"}
PLATFORM = "src/platform"
ERRORS = Path("src/base/error.hpp")

# The public headers that the layers before `tensor` may include. The rest bring in Tensor.
BASE_HEADERS = {
    "checked_index.hpp",
    "dtype.hpp",
    "error.hpp",
    "scalar.hpp",
    "shape.hpp",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')

# The C headers that are a library's or the compiler's. Any other counts as the operating system's.
PORTABLE_HEADER = re.compile(r"(fmt|llvm(-c)?|nanobind)/.*|(omp|zip|Python|\w*intrin|arm_neon)\.h")
SYSTEM_CODE = re.compile(
    r"\b(__(APPLE|MACH|linux|unix|GLIBC|ANDROID|CYGWIN|\w+BSD|MINGW\d+)__|_WIN(32|64)|getenv)\b"
    # POSIX declares these in the standard C++ headers too, so no #include gives them away.
    r"|\b(sig(action|altstack|procmask)|(set|unset|put)env|(posix|pthread)_\w+|clock_gettime)\b"
    r"|\b(nanosleep|popen|fileno|fdopen|realpath|mk[sd]temp|strerror_r|\w+time_r)\b"
    r'|"/(proc|sys|dev)/|"[^" ]*\.(so|dylib|dll)\b'
)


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
        return is_api or target == PLATFORM or header == ERRORS
    layer, other = source.removeprefix("src/"), target.removeprefix("src/")
    if is_api:
        other = "base" if header.name in BASE_HEADERS else "tensor"
    order = list(LAYERS)
    return other in order[: order.index(layer) + 1] and other not in LAYERS[layer]


def use_of_system(file: Path, line: str) -> str | None:
    """The header, macro, call or path in the line that belongs in src/platform, if there is one."""
    if file.parts[0] in ("examples", "tools") or folder_of(file) == PLATFORM:
        return None
    if match := INCLUDE.match(line):
        is_system = match[1].endswith(".h") and not PORTABLE_HEADER.fullmatch(match[1])
        return match[1] if is_system else None
    match = SYSTEM_CODE.search(line.partition("//")[0])
    return match[0].lstrip('"') if match else None


def violations(root: Path) -> Iterator[str]:
    """One message for each line that breaks a rule, and for each file outside any layer."""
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
                if used := use_of_system(file, line):
                    yield f"{file}:{number}: only {PLATFORM} may use {used}."


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    messages = list(violations(root.resolve()))
    for message in messages:
        print(message)
    return 1 if messages else 0


if __name__ == "__main__":
    sys.exit(main())
