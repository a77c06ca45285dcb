"""Checks that the library exports nothing but what the public headers and src/internal declare.

Usage: python tools/check_exports.py LIBRARY
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
HEADERS = [*(ROOT / "include").rglob("*.hpp"), *(ROOT / "src/internal").glob("*.hpp")]
# The headers name these only to hold pointers to them.
OPAQUE = {
    "graph",
    "runtime",
    "tensor",
    "TracedArray",
    "TracedVariable",
    "TraceCache",
    "ElementTraceCache",
}
NAME = re.compile(r"frit((?:::~?\w+)+)")


def main(library: str) -> int:
    text = "".join(re.sub("//.*", "", each.read_text()) for each in HEADERS)
    public = set(re.findall(r"\w+", text)) - OPAQUE
    mangled = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    # Without parameters, and without the return type that a template's name would start with.
    listing = subprocess.check_output(["c++filt", "--no-params"], input=mangled, text=True)
    leaked = []
    for symbol in listing.splitlines():
        names = NAME.findall(re.split(r"[(<]", symbol)[0])
        if not names or not public.issuperset(re.findall(r"\w+", names[-1])):
            leaked.append(symbol)
    for symbol in leaked:
        print(f"not public: {symbol}")
    return 1 if leaked or not listing else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
