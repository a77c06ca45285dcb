"""The layer check passes the includes that the design allows, and names each of the others."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "tools" / "check_layers.py"


def check(root: Path, files: dict[str, str]) -> tuple[int, str]:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    result = subprocess.run(
        [sys.executable, SCRIPT, root], capture_output=True, text=True, check=False
    )
    return result.returncode, result.stdout + result.stderr


def including(header: str) -> str:
    return f'#include <vector>\n#include "{header.split("/", 1)[1]}"\n'


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("src/ir/a.cpp", "src/base/b.hpp"),
        ("src/base/a.cpp", "include/frit/shape.hpp"),
        ("src/backends/cpu/a.cpp", "src/backends/interpreter/b.hpp"),
        ("src/tensor/a.cpp", "src/backends/cpu/b.hpp"),
        ("src/ops/a.cpp", "include/frit/tensor.hpp"),
        ("src/io/a.cpp", "src/io/b.hpp"),
        ("python/a.cpp", "python/b.hpp"),
        ("python/a.cpp", "src/internal/b.hpp"),
        ("src/nn/a.cpp", "src/base/error.hpp"),
        ("examples/a.cpp", "include/frit/frit.hpp"),
    ],
)
def test_allowed_include_passes(tmp_path: Path, file: str, header: str) -> None:
    assert check(tmp_path, {file: including(header), header: ""}) == (0, "")


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("src/base/a.hpp", "src/ir/b.hpp"),
        ("src/ir/a.cpp", "include/frit/tensor.hpp"),
        ("src/backends/cpu/a.cpp", "src/math/b.hpp"),
        ("src/graph/a.cpp", "src/backends/cpu/b.hpp"),
        ("src/fusion/a.cpp", "src/backends/cpu/b.hpp"),
        ("src/ops/a.cpp", "src/backends/cpu/b.hpp"),
        ("src/autodiff/a.cpp", "src/backends/cpu/b.hpp"),
        ("src/ops/a.cpp", "src/io/b.hpp"),
        ("src/io/a.cpp", "src/base/b.hpp"),
        ("python/a.cpp", "src/tensor/b.hpp"),
        ("examples/a.cpp", "src/io/b.hpp"),
        ("examples/a.cpp", "src/internal/b.hpp"),
        ("include/frit/a.hpp", "src/base/b.hpp"),
    ],
)
def test_forbidden_include_is_named(tmp_path: Path, file: str, header: str) -> None:
    status, output = check(tmp_path, {file: including(header), header: ""})
    assert status == 1
    assert output.startswith(f"{file}:2: ")
    assert output.endswith(f" may not include {header}.\n")


@pytest.mark.parametrize("line", ['#include "../ops/b.hpp"', "#  include <ops/b.hpp>"])
def test_other_spellings_are_caught(tmp_path: Path, line: str) -> None:
    result = check(tmp_path, {"src/ir/a.cpp": line, "src/ops/b.hpp": ""})
    assert result == (1, "src/ir/a.cpp:1: src/ir may not include src/ops/b.hpp.\n")


def test_new_folder_needs_a_place_in_the_order(tmp_path: Path) -> None:
    status, output = check(tmp_path, {"src/extras/a.cpp": ""})
    assert status == 1
    assert "src/extras is not a layer" in output
