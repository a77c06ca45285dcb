"""Pickling, copying, importing, threads, Ctrl-C and the end of the process."""

import copy
import pickle
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import frit
from support import assert_close, dtype_named, normal, run_python
from support.each_device import on_each_gpu


@pytest.mark.parametrize("dtype", list(frit.DType), ids=str)
@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_pickles_keep_values_and_dtypes(dtype, protocol):
    x = frit.astype(frit.reshape(frit.arange(6), (2, 3)), dtype)
    for y in (x, x.T[::-1], x[:0], x[1, 1]):
        back, its_dtype = pickle.loads(pickle.dumps((y, dtype), protocol))
        assert (back.shape, back.dtype, back.tolist()) == (y.shape, its_dtype, y.tolist())
        assert its_dtype is dtype_named(str(dtype))


def test_the_first_form_of_pickle_is_read():
    stored = b"cfrit._core\n_unpickle\n(Vint16\n(I2\ntC\x04\x01\x00\x02\x00Vcpu\ntR."
    assert pickle.loads(stored).tolist() == [1, 2]
    with pytest.raises(ValueError, match="do not fit"):
        pickle.loads(stored.replace(b"I2", b"I3"))


@on_each_gpu
def test_a_pickle_goes_back_to_its_device(gpu):
    back = pickle.loads(pickle.dumps(frit.arange(3, device=gpu)))
    assert (back.device, back.tolist()) == (gpu, [0, 1, 2])


def test_copies_are_objects_of_their_own():
    source = np.ones(2)
    x = frit.asarray(source, copy=False)
    shallow, (deep, same) = copy.copy(x), copy.deepcopy([x, x])
    shallow[0], source[1] = 5, 7
    assert deep is same
    assert (x.tolist(), deep.tolist()) == ([1, 7], [1, 1])
    assert frit.grad(lambda v: copy.deepcopy(v) * 3)(frit.asarray(1.0)).item() == 3


def test_importing_loads_nothing_heavy():
    code = "import sys, frit; print({'ast', 'inspect', 'numpy'} & set(sys.modules))"
    assert run_python(code) == "set()\n"


def test_the_version_is_the_projects() -> None:
    project = Path(__file__).parents[3] / "pyproject.toml"
    assert f'\nversion = "{frit.__version__}"\n' in project.read_text()
    assert frit.__version__ in frit.info()


def test_frit_works_without_numpy() -> None:
    code = """
import sys
sys.modules["numpy"] = None
import frit
print(frit.grad(lambda x: frit.sum(x * x))(frit.asarray([1.0, 2.0])))
"""
    assert run_python(code) == "[2. 4.]\n"


def test_all_that_is_public_has_a_docstring():
    for owner in (frit, frit.random, frit.kernel, frit.Tensor):
        for name in getattr(owner, "__all__", dir(owner)):
            thing = getattr(owner, name)
            if not name.startswith("_") and (callable(thing) or isinstance(thing, property)):
                text = [
                    line for line in thing.__doc__.splitlines() if not line.startswith(f"{name}(")
                ]
                assert "".join(text).strip(), name


def test_threads_can_share_pending_work_and_foreign_memory() -> None:
    source = normal(64, 512)
    shared = frit.tanh(frit.asarray(source))

    def work(number: int) -> weakref.ref[Any]:
        own = np.full(512, number, np.float32)
        result = frit.sum(shared + frit.asarray(own, copy=False), axis=1)
        assert_close(result, (np.tanh(source.astype(np.float64)) + number).sum(axis=1), 1e-4)
        return weakref.ref(own)

    with ThreadPoolExecutor(4) as pool:
        references = list(pool.map(work, range(200)))
    assert all(reference() is None for reference in references)


def test_other_threads_run_during_an_evaluation() -> None:
    x = frit.asarray(normal(4096))
    total = frit.sum(frit.sin(x[:, None, None] * x[:, None] + x[:4]))
    ticks: list[float] = []
    done = threading.Event()

    def tick() -> None:
        while not done.wait(0.001):
            ticks.append(time.perf_counter())

    thread = threading.Thread(target=tick)
    thread.start()
    start = time.perf_counter()
    frit.eval(total)
    third = (time.perf_counter() - start) / 3
    done.set()
    thread.join()
    assert any(start + third / 2 < moment < start + 2.5 * third for moment in ticks)


@pytest.mark.parametrize("asked", [True, False])
def test_other_threads_run_while_kernels_do(asked):
    turns, start, stop = [], threading.Event(), threading.Event()

    def take_turns():
        start.wait()
        while not stop.wait(0.0002):
            turns.append(None)

    x = frit.asarray(np.ones(1 << 16, np.float32))
    other, interval = threading.Thread(target=take_turns), sys.getswitchinterval()
    other.start()
    sys.setswitchinterval(1000)  # So that only frit can hand the GIL over.
    try:
        start.set()
        for _ in range(100):
            for _ in range(100 if asked else 10_000):
                x = frit.sin(x)
            if asked:
                frit.eval(x)
            if turns:
                break
        taken = len(turns)
    finally:
        sys.setswitchinterval(interval)
        stop.set()
        other.join()
    assert taken > 0


INTERRUPTED = """import signal, threading, numpy, frit
if {threaded}: threading.Thread(target=threading.Event().wait, daemon=True).start()
x = identity = frit.eye(300) + 0
frit.eval(identity)
for _ in range(1000): x = x @ identity
first = frit.stats().matmuls
def interrupt(*_):
    if frit.stats().matmuls > first:
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
try:
    {read}(x)
except KeyboardInterrupt:
    done = frit.stats().matmuls - first
    print(0 < done < 1000, x.__array__().sum(), frit.stats().matmuls - first)
"""


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("read", ["frit.eval", "numpy.asarray", "memoryview"])
def test_ctrl_c_stops_an_evaluation_which_can_then_go_on(threaded, read):
    assert run_python(INTERRUPTED.format(threaded=threaded, read=read)) == "True 300.0 1000\n"


DAEMONS = """import threading, time, frit
def work(steps):
    while True:
        x = identity = frit.eye(100)
        for _ in range(steps): x = x @ identity
        float(frit.sum(x))
for steps in (0, 0, 1000, 1000): threading.Thread(target=work, args=(steps,), daemon=True).start()
time.sleep(0.5)
print("done")"""


def test_the_process_ends_cleanly_while_daemon_threads_evaluate():
    assert run_python(DAEMONS) == "done\n"


def test_the_process_ends_quietly_with_tensors_and_threads_alive() -> None:
    code = """
import threading, frit
shared = frit.asarray(bytearray(8), copy=False) + 1
cycle = [shared, memoryview(frit.ones(3))]
cycle.append(cycle)
started = threading.Event()
def work():
    while True:
        frit.eval(shared * 2)
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    assert run_python(code) == ""
