"""Some pages are programs, with assertions of their own."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", ["kernels.md", "kernel-tutorial.md", "training.md", "distributed.md"]
)
def test_its_python_runs(page, tmp_path):
    program = "\n".join(blocks(page, "python"))
    assert "assert" in program
    (tmp_path / "page.py").write_text(program)
    runpy.run_path(str(tmp_path / "page.py"))


def test_the_tutorial_quotes_its_example():
    (quoted,) = blocks("kernel-tutorial.md", "cpp")
    assert quoted in (ROOT / "examples/kernels/heat.hpp").read_text()
