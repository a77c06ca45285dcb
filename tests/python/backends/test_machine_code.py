"""What the CPU's compiled kernels must be like, where no result would show it."""

import platform
import re
import subprocess

import pytest

import frit
from support import run_python

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or "llvm: found" not in frit.info(),
    reason="they read x86-64 code from the compiler",
)


def disassemble(expression, cache):
    """The one kernel that computes an expression of `x`, with sixteen vector registers."""
    code = f"import frit, numpy\nx = frit.asarray(numpy.ones(4096, 'f4'))\nfrit.eval({expression})"
    settings = {"FRIT_JIT": "always", "FRIT_FUSE": "1", "FRIT_DEVICE": "cpu", "FRIT_CPU": "avx2"}
    run_python(code, FRIT_CACHE_DIR=str(cache), **settings)
    (entry,) = cache.glob("*.kernel")
    content, file = entry.read_bytes(), cache / "kernel.o"
    file.write_bytes(content[content.index(b"\x7fELF") :])
    return subprocess.check_output(["objdump", "--disassemble", file], text=True)


def test_a_long_formula_advances_on_four_registers_at_once(tmp_path):
    text = disassemble("frit.erf(x)", tmp_path)
    targets = re.findall(r"\bvfmadd\d+ps .*(%ymm\d+)$", text, re.MULTILINE)
    main_loop = targets[: len(targets) // 5 * 4]  # The remainder's loop has one register.
    assert main_loop
    assert all(len(set(main_loop[i : i + 4])) == 4 for i in range(0, len(main_loop), 4))


def test_no_spilled_register_can_straddle_two_pages(tmp_path):
    text = disassemble("frit.erf(frit.exp(x) * frit.log(x)) + frit.tanh(x)", tmp_path)
    moves = re.findall(r"\bv?mov(aps|ups|apd|upd|dqa|dqu)\d* .*\(%rsp\)", text)
    assert moves
    assert set(moves) <= {"aps", "apd", "dqa"}  # The processor refuses these if unaligned.
