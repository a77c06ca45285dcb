"""The end of a process whose daemon threads are still at work, with its stages drawn out."""

import subprocess

import pytest

from support import gpus, run_python

# `linger` goes into CPython's last hooks, which follow the interpreter's end. The destructor runs
# after the static objects of the libraries have gone.
LINGER = """
#include <unistd.h>
void linger(void) { usleep(400000); }
__attribute__((destructor)) static void linger_at_last(void) { linger(); }
"""

PROGRAM = """
import ctypes, itertools, threading, time
library = ctypes.CDLL({library!r})
started = threading.Semaphore(0)
def run():
    import frit
    for turn in itertools.count():
        work(frit, turn)
class Slow:
    def __del__(self, linger=library.linger):
        linger()  # It frees the GIL while the modules are being destroyed.
{work}
{prelude}
for _ in range(2): threading.Thread(target=run, daemon=True).start()
for _ in range(2): started.acquire()
ctypes.pythonapi.Py_AtExit(library.linger)
time.sleep(0.05)
print("done")
"""

LONG_STEPS = """
def work(frit, turn):
    x = identity = frit.eye(1200) + 0
    frit.eval(x)
    for _ in range(200): x = x @ identity
    started.release()
    frit.eval(x)
"""

NEW_KERNELS = """
def work(frit, turn):
    def chain(x):
        for step in range(20): x = frit.sin(x) + (turn + step)
        return x
    y = frit.elementwise(chain)(frit.ones(8, device={device!r}))
    started.release()
    y.tolist()
"""

# The thread is in Python code that frit has called when CPython ends it.
CALLED_BACK = """
import sys
sys.slow = Slow()
def spin(*_):
    started.release()
    while True: pass
class Number:
    __index__ = spin
def work(frit, turn):
    x = frit.ones(3)
    {call}
"""


@pytest.fixture(scope="module")
def ends_cleanly(tmp_path_factory):
    library = str(tmp_path_factory.mktemp("exit") / "linger.so")
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=LINGER, text=True, check=True)

    def check(work, prelude="import frit", **variables):
        code = PROGRAM.format(library=library, work=work, prelude=prelude)
        assert run_python(code, **variables) == "done\n"

    return check


def test_a_step_may_end_after_the_interpreter_has(ends_cleanly):
    ends_cleanly(LONG_STEPS)


@pytest.mark.parametrize("prelude", ["import frit", ""], ids=["main", "daemon"])
def test_the_compiler_is_not_torn_down_at_work_whichever_thread_imported_frit(
    ends_cleanly, prelude, tmp_path
):
    work = NEW_KERNELS.format(device="cpu")
    ends_cleanly(work, prelude, FRIT_JIT="always", FRIT_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize("gpu", [each for each in gpus() if each.kind == "opencl"][:1], ids=str)
def test_a_driver_is_not_torn_down_at_work(ends_cleanly, gpu, tmp_path):
    work = NEW_KERNELS.format(device=str(gpu)).replace("y.tolist()", "frit.eval(y)")
    ends_cleanly(work, FRIT_CACHE_DIR=str(tmp_path), POCL_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize(
    "call",
    [
        "frit.grad(spin)(x)",
        "frit.vmap(spin)(x)",
        "frit.elementwise(spin)(x)",
        "frit.kernel.define(spin)(outputs=x)",
        "frit.CustomOp('op', frit.zeros_like, cpu=spin)(x)",
        "frit.zeros(Number())",
    ],
)
def test_a_thread_may_be_in_a_function_that_frit_has_called(ends_cleanly, call):
    ends_cleanly(CALLED_BACK.format(call=call))
