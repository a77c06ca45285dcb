"""A seeded sample of the differential fuzzer, and proof that it would notice a fault."""

import contextlib
import sys

import pytest

from fuzz import reference
from fuzz.generator import generate
from fuzz.judge import Judge
from fuzz.program import Line, source
from fuzz.shrink import shrink
from support import DTYPES, FULL, run_program
from support.op_examples import EXAMPLES, NOT_FUZZED


@pytest.mark.parametrize("first", range(0, 4000 if FULL else 2000, 1000))
def test_no_way_of_running_a_program_changes_it(first):
    arguments = ["--first", first, "--programs", 1000, "--jobs", 1, "--denser", 2]
    finished = run_program(sys.executable, "-m", "fuzz", *arguments)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    for part in ("1,000 programs by default", "programs OpenCL", "gradients beside PyTorch"):
        assert part in finished.stdout


def test_the_programs_have_every_op_and_dtype():
    lines = [line for seed in range(1500) for line in generate(seed)]
    spelled_otherwise = {"__getitem__", "__setitem__", "empty_like"}
    missing = {each.op for each in EXAMPLES} - {line.op for line in lines}
    assert missing == spelled_otherwise | NOT_FUZZED
    assert all(any(repr(dtype) in line.call for line in lines) for dtype in DTYPES)


def test_a_wrong_value_is_found_and_shrunk(monkeypatch):
    monkeypatch.setitem(reference.EXPECTED, "sin", reference.EXPECTED["cos"])
    program = [
        Line("v0", "moderate((3, 2), 'float32', 1)", kept=True),
        Line("v1", "exp(v0)", evaluated=True),
        Line("v2", "sin(v1)"),
        Line("v3", "add(v2, v0)"),
    ]
    with contextlib.closing(Judge()) as judge:
        assert judge.failure(program, []).text.startswith("v2: wrong at 6 places")
        smallest = shrink(program, lambda each: judge.failure(each, []) is not None)
    assert source(smallest) == "v0 = moderate((3, 2), 'float32', 1)\nv2 = sin(v0); del v0"


def test_a_changed_bit_is_found(monkeypatch):
    monkeypatch.setattr("fuzz.program.moderate", lambda *_: 0.25)  # In this process alone.
    with contextlib.closing(Judge()) as judge:
        failure = judge.failure([Line("v0", "moderate((), 'float32', 1)")], ["by default"])
    assert failure == ("by default", "the bits of v0 differ")


def test_gelu_and_its_reference_agree_where_it_is_subnormal():
    program = [
        Line("v0", "moderate((500,), 'float64', 1)"),
        Line("v1", "subtract(v0, 38)"),
        Line("v2", "gelu(v1)"),
    ]
    with contextlib.closing(Judge()) as judge:
        assert judge.failure(program, []) is None
