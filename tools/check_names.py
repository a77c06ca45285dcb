"""Checks that no two files of a folder have a private function of the same name.

A folder is compiled as one unit, where the two would be overloads, and a call could take the other
file's. The compiler itself reports every other kind of clash.

Usage: python tools/check_names.py [root of the checkout]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.DOTALL | re.MULTILINE)
FUNCTION = re.compile(
    r"^(?!static_assert)[\w\[][^=(\n]*[ *&](?!alignas)([a-z_]\w*)\(", re.MULTILINE
)


def clashes(root: Path) -> Iterator[str]:
    owners: dict[tuple[Path, str], Path] = {}
    for path in sorted([*root.glob("src/**/*.cpp"), *root.glob("python/**/*.cpp")]):
        file = path.relative_to(root)
        private = "".join(UNNAMED_NAMESPACE.findall(path.read_text(encoding="utf-8")))
        for name in sorted(set(FUNCTION.findall(private))):
            if (owner := owners.setdefault((file.parent, name), file)) != file:
                yield f"{file}: {owner.name} has a function named {name} too."


if __name__ == "__main__":
    checkout = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    sys.exit("\n".join(clashes(checkout)) or None)
