"""Freed memory goes back to the system, unless a loop still has a use for it."""

import sys

import pytest

from support import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

START = """
import resource, frit
small = frit.asarray([1.0, 2.0], device="cpu")

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20

def work(evaluations):
    for _ in range(evaluations):
        frit.eval(small + small)

def made(count, kilobytes):
    return [frit.asarray(memoryview(source)[: kilobytes << 10], copy=True) for _ in range(count)]

source = bytearray(b"1") * (100 << 20)
work(10)
before = resident()
"""


@pytest.mark.parametrize("giving_back", ["work(20_000)", "frit.clear_cache()"])
@pytest.mark.parametrize("blocks", ["1, 100 << 10", "100, 1 << 10", "1000, 100"])
def test_dropped_tensors_leave_the_process(blocks, giving_back):
    code = f"""{START}
dropped, kept = made({blocks}), made(1, 300) + made(1, 100)
del dropped
idle = resident() - before
{giving_back}
print(idle, resident() - before, *(frit.max(each).item() for each in kept))"""
    idle, left, *values = map(int, run_python(code, FRIT_JIT="off", FRIT_DEVICE="cpu").split())
    assert idle > 90
    assert left < 15
    assert values == [ord("1")] * 2


def test_a_loop_with_much_small_work_between_its_steps_keeps_its_memory():
    code = f"""{START}
for _ in range(3):
    made(1, 100 << 10)
    work(18_000)
    print(resident() - before)"""
    assert min(map(int, run_python(code, FRIT_JIT="off", FRIT_DEVICE="cpu").split())) > 90
