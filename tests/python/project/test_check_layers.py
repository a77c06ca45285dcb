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
        ("src/io/a.cpp", "src/platform/b.hpp"),
        ("src/runtime/a.cpp", "src/platform/b.hpp"),
        ("examples/a.cpp", "include/frit/frit.hpp"),
    ],
)
def test_allowed_include_passes(tmp_path: Path, file: str, header: str) -> None:
    assert check(tmp_path, {file: including(header), header: ""}) == (0, "")


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("src/base/a.hpp", "src/ir/b.hpp"),
        ("src/base/a.cpp", "src/platform/b.hpp"),
        ("src/platform/a.cpp", "src/runtime/b.hpp"),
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


@pytest.mark.parametrize(
    ("line", "used"),
    [
        ("#include <unistd.h>", "unistd.h"),
        ("#include <sys/mman.h>", "sys/mman.h"),
        ("#include <windows.h>", "windows.h"),
        ("#ifdef __APPLE__", "__APPLE__"),
        ("#elif defined(_WIN32)", "_WIN32"),
        ('auto* home = std::getenv("HOME");', "getenv"),
        ("sigaction(SIGINT, nullptr, &before);", "sigaction"),
        ("pthread_self();", "pthread_self"),
        ("fileno(stderr);", "fileno"),
        ('read("/proc/self/maps");', "/proc/"),
        ('Library({"libcuda.so.1"});', "libcuda.so"),
    ],
)
def test_only_platform_knows_the_operating_system(tmp_path: Path, line: str, used: str) -> None:
    others = ["include/frit/a.hpp", "src/runtime/a.cpp", "python/src/a.cpp"]
    result = check(tmp_path, dict.fromkeys([*others, "src/platform/a.cpp", "examples/a.cpp"], line))
    messages = [f"{each}:1: only src/platform may use {used}.\n" for each in others]
    assert result == (1, "".join(messages))


def test_libraries_processors_and_comments_are_not_the_operating_system(tmp_path: Path) -> None:
    text = '#include <fmt/core.h>\n#include <omp.h>\n#if defined(__x86_64__)  // "libcuda.so.1"\n'
    assert check(tmp_path, {"src/runtime/a.cpp": text}) == (0, "")


def test_new_folder_needs_a_place_in_the_order(tmp_path: Path) -> None:
    status, output = check(tmp_path, {"src/extras/a.cpp": ""})
    assert status == 1
    assert "src/extras is not a layer" in output
