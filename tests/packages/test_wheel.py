"""The installed wheel. `./dev test` runs this outside the checkout, with it on PYTHONPATH."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import frit

PACKAGE = Path(frit.__file__).parent
RUNTIMES = {"libc", "libm", "libgcc_s", "libstdc++", "linux-vdso"}

# Each compiles code with an LLVM of its own, or brings threads of its own.
NEIGHBOURS = {
    "frit": """import frit
x = frit.ones((64, 64))
assert frit.sum(frit.exp(x - 1) @ x).item() == 64**3 and frit.stats().native_compilations
assert frit.sum(frit.astype(x, frit.float64) @ x).item() == 64**3
assert frit.sum(frit.linalg.inv(2 * frit.eye(300))).item() == 150""",
    "scipy": """import numpy, scipy.linalg
assert numpy.linalg.inv(numpy.eye(300)).sum() == scipy.linalg.inv(numpy.eye(300)).sum() == 300""",
    "torch": """import torch
assert torch.conv2d(torch.ones(2, 8, 9, 9), torch.ones(8, 8, 3, 3)).sum() == 2 * 8 * 49 * 72
assert (torch.ones(64, 64).double() @ torch.ones(64, 64).double()).sum() == 64**3""",
    "jax": "import jax; assert jax.jit(lambda x: (x @ x).sum())(jax.numpy.ones((4, 4))) == 64",
    "numba": "import numba; assert numba.njit(lambda a: 2 * a + 1)(3) == 7",
    "pocl": """import ctypes
loader, count = ctypes.CDLL("libOpenCL.so.1", ctypes.RTLD_GLOBAL), ctypes.c_uint()
assert loader.clGetPlatformIDs(0, None, ctypes.byref(count)) == 0 and count.value""",
}
ON_POCL = "assert frit.sum(frit.exp(frit.zeros(8, device='opencl'))).item() == 8"


def run(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_needs_only_the_systems_runtimes():
    libraries = list(PACKAGE.glob("*.so*"))
    assert "libfrit_llvm.so" in {each.name for each in libraries}
    for library in libraries:
        for name, place in re.findall(r"(\S+) => (\S+)", run("ldd", library)):
            assert name.split(".")[0] in RUNTIMES or Path(place).parent == PACKAGE, (library, name)


def test_llvm_is_hidden():
    symbols = run("nm", "--dynamic", "--defined-only", "-j", PACKAGE / "libfrit_llvm.so")
    assert symbols.split() == ["frit_llvm_compiler"]


def test_it_has_types_and_licences():
    for name in ("py.typed", "_core.pyi", "_linalg.pyi"):
        assert (PACKAGE / name).is_file()
    for name in ("libllvm19", "libzip4", "scipy-openblas32"):
        assert (PACKAGE / "licenses" / name).is_file()


@pytest.mark.parametrize("step", [1, -1], ids=["first", "last"])
def test_it_shares_a_process(step, tmp_path):
    parts = list(NEIGHBOURS.values())[::step]
    code = "\n".join([*parts, ON_POCL, *parts, "print('done')"])
    settings = {"FRIT_JIT": "always", "FRIT_CACHE_DIR": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    assert run(sys.executable, "-c", code, **settings, POCL_CACHE_DIR=str(tmp_path)) == "done\n"
