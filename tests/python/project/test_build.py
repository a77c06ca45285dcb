"""The build, on systems other than this one."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]

FMT_PACKAGE = """
add_library(fmt::fmt INTERFACE IMPORTED)
target_include_directories(fmt::fmt INTERFACE "{headers}")
"""


def test_the_library_compiles_against_an_installed_fmt_from_12_2_on(tmp_path):
    headers = Path(importlib.util.find_spec("torch").origin).with_name("include")
    number = int(re.search(r"FMT_VERSION (\d+)", (headers / "fmt/base.h").read_text())[1])
    if number < 120200:
        pytest.skip("PyTorch brings an older fmt")
    (tmp_path / "fmt-config.cmake").write_text(FMT_PACKAGE.format(headers=headers))
    (tmp_path / "fmt-config-version.cmake").write_text(
        f"set(PACKAGE_VERSION {number // 10000}.{number // 100 % 100})\n"
        "set(PACKAGE_VERSION_COMPATIBLE TRUE)\n"
    )
    build = tmp_path / "build"
    options = ["-G", "Ninja", "-DFRIT_MINIMAL=ON", "-DFRIT_UNITY=OFF", f"-Dfmt_DIR={tmp_path}"]
    subprocess.run(["cmake", "-S", ROOT, "-B", build, *options], check=True)
    subprocess.run(["ninja", "-C", build, f"{ROOT}/src/base/error.cpp^"], check=True)


@pytest.mark.parametrize(
    ("command", "name", "arguments"), [("demo", "digits", "-x\n"), ("chat", "llm", "chat -x\n")]
)
def test_an_example_is_built_without_werror_and_leaves_the_other_build_alone(
    command, name, arguments, tmp_path
):
    fakes = {"cmake": 'echo "$@"', "apt-get": "exit 1", "dpkg-query": "printf installed"}
    fakes[f"demo/examples/{name}"] = 'echo "$@"'
    (tmp_path / "demo/examples").mkdir(parents=True)
    for fake, script in fakes.items():
        (tmp_path / fake).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / fake).chmod(0o755)
    variables = {"BUILD": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    process = subprocess.run(
        [ROOT / "dev", command, "-x"], env=os.environ | variables, capture_output=True, text=True
    )
    assert (process.returncode, process.stdout) == (0, arguments)
    calls = process.stderr
    assert re.findall(r"FRIT_WERROR=(\w+)", calls) == ["OFF"]
    assert str(tmp_path / "release") not in calls
