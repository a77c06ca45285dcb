"""Copies into a wheel's package each library that it needs, but for the system's own runtimes.

Usage: python tools/bundle.py PACKAGE_FOLDER

The copies get names of their own, so that no other package's library is taken for one of them.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def copy_licence(library: Path, folder: Path) -> None:
    """From the Debian package that has the library."""
    owner = run("dpkg-query", "--search", f"*/{library.resolve().name}").split(":")[0]
    (folder / "licenses").mkdir(exist_ok=True)
    shutil.copyfile(f"/usr/share/doc/{owner}/copyright", folder / "licenses" / owner)


def bring(library: Path, copy: Path) -> None:
    shutil.copyfile(library, copy)
    copy_licence(library, copy.parent)
    run("patchelf", "--set-soname", copy.name, copy)
    bring_needs(copy)


def bring_needs(file: Path) -> None:
    places = dict(re.findall(r"(\S+) => (/\S+)", run("ldd", file)))
    for name in run("patchelf", "--print-needed", file).split():
        if SYSTEM.match(name) or name.startswith("libfrit"):
            continue
        copy = file.with_name(f"libfrit_{name.removeprefix('lib')}")
        if not copy.exists():
            bring(Path(places[name]), copy)
        run("patchelf", "--replace-needed", name, copy.name, file)
    # Unlike the newer kind of path, this one comes before LD_LIBRARY_PATH.
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", file)


def main(folder: Path) -> None:
    for file in sorted(folder.glob("*.so")):
        run("strip", "--strip-unneeded", file)
        bring_needs(file)
    copy_licence(Path(run("llvm-config-19", "--libfiles").strip()), folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
