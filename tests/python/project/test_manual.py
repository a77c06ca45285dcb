"""The manual's code runs, its links lead somewhere, and what is generated is up to date."""

import doctest
import os
import re
import runpy
import sys
from pathlib import Path

import pytest

import frit
from support import gpus, run_program

ROOT = Path(__file__).parents[3]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in sorted(PAGES) if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("python"))
def test_its_python_runs(page, tmp_path, monkeypatch):
    program = "\n".join(blocks(page, "python"))
    if '"cuda"' in program and all(each.kind != "cuda" for each in gpus()):
        pytest.skip("there is no CUDA device")
    monkeypatch.chdir(tmp_path)
    if program.startswith(">>>"):
        session = doctest.DocTestParser().get_doctest(program, {}, page.name, None, 0)
        assert doctest.DocTestRunner().run(session).failed == 0
    elif "environ" in program:
        finished = run_program(sys.executable, "-c", program)
        assert finished.returncode == 0, finished.stderr
    else:
        Path("page.py").write_text(program)
        runpy.run_path("page.py")


@pytest.mark.parametrize("page", pages_with("cpp"))
def test_its_cpp_runs_or_quotes_the_sources(page, tmp_path):
    library = Path(frit.__file__).parents[2] / "src"
    for block in blocks(page, "cpp"):
        if "int main" not in block:
            patterns = "src/ops/**/*.cpp", "tests/ops/*.cpp", "examples/kernels/*.hpp"
            sources = "".join(path.read_text() for each in patterns for path in ROOT.glob(each))
            assert all(paragraph in sources for paragraph in block.split("\n\n"))
            continue
        (source := tmp_path / "page.cpp").write_text(block)
        flags = ["-std=c++20", "-Wall", "-Werror", f"-I{ROOT}/include", f"-L{library}", "-lfrit"]
        build = [os.getenv("CXX", "c++"), source, *flags, f"-Wl,-rpath,{library}"]
        for command in ([*build, "-o", tmp_path / "page"], [tmp_path / "page"]):
            finished = run_program(*command)
            assert finished.returncode == 0, finished.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_its_links_lead_somewhere():
    for page in PAGES:
        prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


def test_the_op_reference_is_the_op_tables():
    written = runpy.run_path(str(ROOT / "tools/op_reference.py"))["page"]()
    assert (ROOT / "docs/op-reference.md").read_text() == written + "\n", "run ./dev reference"
