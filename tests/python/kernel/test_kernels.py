"""Whole kernels, on every device: their arguments, outputs, loops and bounds."""

import threading
from pathlib import Path

import numpy as np
import pytest

import frit
from frit import kernel
from support import (
    FULL,
    assert_same,
    launches,
    normal,
    random_kernels,
    run_python,
)
from support.each_device import everywhere, on


@everywhere
def test_random_programs_do_what_each_thread_alone_would(device):
    count = (400 if FULL else 60) if device.kind == "cpu" else (40 if FULL else 4)
    assert random_kernels.mismatches(range(count), device) == []


@pytest.mark.parametrize("ceiling", ["avx512", "avx2"])
def test_random_programs_when_compiled(ceiling):
    seeds = range(1000, 1150 if FULL else 1012)
    code = f"from support import random_kernels; print(random_kernels.mismatches({seeds}))"
    assert run_python(code, FRIT_JIT="always", FRIT_CPU=ceiling) == "[]\n"


def test_these_tests_pass_when_compiled():
    names = ("kernels", "kernel_values", "kernel_workgroups", "private_arrays", "element_functions")
    files = [str(Path(__file__).with_name(f"test_{name}.py")) for name in names]
    chosen = "not compiled and not random and not every_op"
    arguments = ["-p", "no:cacheprovider", "-k", chosen, *files]
    code = f"import pytest; raise SystemExit(pytest.main({arguments}))"
    assert " passed" in run_python(
        code, FRIT_JIT="always", FRIT_TEST_DEVICES="cpu", PYTEST_ADDOPTS="-v"
    )


@everywhere
def test_arrays_are_row_major_whatever_the_layout(device):
    @kernel.define
    def move(x, out):
        i, j = kernel.global_index(0), kernel.global_index(1)
        out[i, j] = x[i, j] + x.flat[i * x.strides[0] + j * x.strides[1]] + x.size / x.shape[0]

    base = np.arange(70, dtype=np.float32).reshape(5, 14)
    for view in (lambda x: x, lambda x: x.T, lambda x: x[::-1, 3::2], lambda x: x[2:]):
        x = view(on(device, base))
        assert_same(move(x, outputs=frit.zeros_like(x)), 2 * view(base) + x.shape[1])


@everywhere
def test_outputs_start_from_their_tensors_which_do_not_change(device):
    @kernel.define
    def mark(limit, some, both_ways, added):
        i = kernel.global_index()
        with kernel.when(i < limit):
            some[i] = both_ways[i] = 1
        with kernel.otherwise():
            both_ways[i] = 2
        added[i] += 1

    start = on(device, np.float32([7, 8, 9]))
    assert [x.tolist() for x in mark(1, outputs=[start] * 3)] == [[1, 8, 9], [1, 2, 2], [8, 9, 10]]
    assert [x.tolist() for x in mark(1, outputs=[start] * 3, grid=2)] == [
        [1, 8, 9],
        [1, 2, 9],
        [8, 9, 9],
    ]
    assert [x.tolist() for x in mark(1, outputs=[start] * 3, grid=0)] == [[7, 8, 9]] * 3
    assert start.tolist() == [7, 8, 9]


def test_an_output_that_is_all_stored_is_not_filled_first():
    @kernel.define
    def count(out):
        out[kernel.global_index()] = kernel.global_index()

    before = frit.stats().launches
    result = count(outputs=frit.zeros(100, dtype=frit.int64))
    assert (frit.stats().launches - before, launches(result)) == (0, 1)


@everywhere
def test_arrays_without_elements_or_axes(device):
    @kernel.define
    def total(x, start, out):
        running = kernel.Variable(start)
        for i in kernel.loop(x.size):
            running += x[i]
        out[()] = running

    start = on(device, np.float32(5))
    assert total(on(device, np.float32([])), start, outputs=frit.zeros(())).item() == 5
    assert total(on(device, np.float32([1, 2])), start, outputs=frit.zeros(())).item() == 8


@pytest.mark.parametrize(
    "bounds", [(0, 5, 1), (7, -3, -4), (2, 9, 3), (4, 4, 1), (4, 1, 1), (0, 5, -1)]
)
def test_loops_count_as_range_does(bounds):
    @kernel.define
    def digits(start, stop, out):
        for i in kernel.loop(start, stop, bounds[2]):
            out[0] = 100 * out[0] + i + 50

    expected = 0
    for i in range(*bounds):
        expected = 100 * expected + i + 50
    assert digits(*bounds[:2], outputs=frit.zeros(1, dtype=frit.int64)).item() == expected


def test_a_step_of_zero_at_run_time_ends_the_loop():
    @kernel.define
    def count(step, out):
        for _ in kernel.loop(0, 6, step):
            out[0] += 1

    assert [count(step, outputs=frit.zeros(1)).item() for step in (2, 0, -1)] == [3, 0, 0]


def test_comparisons_of_indices_that_wrap_around():
    @kernel.define
    def is_negative(offset, out):
        i = kernel.global_index()
        out[i] = i + offset < 0

    found = is_negative(2**63 - 40, outputs=frit.zeros(100, dtype=frit.bool))
    assert found.tolist() == [False] * 40 + [True] * 60


def test_scalars_and_sizes_change_nothing_and_constants_do():
    traced = []

    @kernel.define
    def scale(x, factor, out, *, power=1):
        traced.append(power)
        i = kernel.global_index()
        out[i] = x[i] ** power * (1 / factor)

    def run(size, factor, dtype=frit.float64, **constants):
        x = frit.full(size, 3, dtype=dtype)
        frit.eval(x)
        return scale(x, factor, outputs=frit.zeros_like(x), **constants)[0].item()

    assert run(5, 7) == 3 * (1 / 7)
    before = frit.stats().compilations
    assert run(900, 11) == 3 * (1 / 11)
    assert (traced, frit.stats().compilations) == ([1], before)
    assert [run(5, 2, power=2), run(6, 4, power=2), run(5, 2, power=2.0)] == [4.5, 2.25, 4.5]
    assert [repr(each) for each in traced] == ["1", "2", "2.0"]
    assert run(5, 0.5, frit.float16) == 6


@everywhere
@pytest.mark.parametrize("index", [-1, 6, 2**62, -(2**63)])
def test_a_bad_index_names_the_kernel_and_the_argument(device, index):
    @kernel.define
    def copy(table, source, target, out):
        i = kernel.global_index()
        out[frit.where(i == 3, target, i)] = table[1, source[i]]

    table, good = on(device, normal(2, 6)), np.arange(6)
    with pytest.raises(
        IndexError,
        match=rf"^copy: index {index} is out of range for axis 1 of table, whose size is 6\.$",
    ):
        copy(table, on(device, np.where(good == 2, index, good)), 3, outputs=frit.zeros(6)).tolist()
    with pytest.raises(IndexError, match=rf"^copy: index {index} .* axis 0 of out"):
        copy(table, on(device, good), index, outputs=frit.zeros(6)).tolist()
    assert_same(copy(table, on(device, good), 3, outputs=frit.zeros(6)), table[1])


@everywhere
def test_bounds_of_lines_shared_arrays_and_atomics(device):
    @kernel.define(workgroup=1)
    def touch(x, a, b, c, out):
        out.atomic_add(c, frit.sum(x.line(a, 3)) + kernel.shared_array(2, frit.float32)[b])

    def run(*indices):
        return touch(frit.ones(4, device=device), *indices, outputs=frit.zeros(1)).item()

    assert run(1, 1, 0) == 3
    for indices, message in [
        ((2, 0, 0), "index 4 .* of x,"),
        ((0, 2, 0), "of shared array 0,"),
        ((0, 0, 1), "of out,"),
    ]:
        with pytest.raises(IndexError, match=message):
            run(*indices)


@everywhere
def test_a_search_that_runs_off_the_end_stops(device):
    @kernel.define
    def find(x, wanted, out):
        j = kernel.Variable(0)
        for _ in kernel.loop_while(lambda: x[j] != wanted):  # noqa: B023
            j += 1
        out[kernel.global_index()] = j

    x, places = on(device, np.float32([5, 6, 7])), frit.zeros(2, dtype=frit.int64)
    assert find(x, 7, outputs=places).tolist() == [2, 2]
    with pytest.raises(IndexError, match="index 3 is out of range"):
        find(x, 99, outputs=places).tolist()


def test_a_kernel_may_opt_out_of_the_checks():
    def spill(x, out):
        out[0] = x[0, 3]

    x = frit.reshape(frit.arange(6.0), (2, 3))
    assert kernel.define(check_bounds=False)(spill)(x, outputs=frit.zeros(1)).item() == 3
    with pytest.raises(IndexError, match="axis 1 of x"):
        kernel.define(spill)(x, outputs=frit.zeros(1)).item()


def test_source_needs_no_device():
    code = """import frit
from frit import kernel
@kernel.define(workgroup=64)
def f(x, out):
    out.atomic_add(0, kernel.group_sum(x[kernel.global_index()]))
for language in ("ir", "cpu", "cuda", "opencl", "metal"):
    print(f.source(language, frit.ones(64), outputs=frit.zeros(1), grid=64), end="====")
print(frit.stats().launches)"""
    texts = run_python(code, FRIT_DRIVER_PATH="", OCL_ICD_VENDORS="/nonexistent").split("====")
    words = [
        "barrier\n",
        "for_lanes",
        "__syncthreads()",
        "reqd_work_group_size(64,",
        "threadgroup_barrier",
        "0\n",
    ]
    assert all(word in text for word, text in zip(words, texts, strict=True))


def test_threads_trace_and_launch_at_once():
    @kernel.define
    def add(x, out, *, amount):
        out[kernel.global_index()] = x[kernel.global_index()] + amount

    results = {}

    def work(k):
        results[k] = [
            add(frit.ones(3), outputs=frit.zeros(3), amount=k % 2 + n)[0].item() for n in range(20)
        ]

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {k: [1 + k % 2 + n for n in range(20)] for k in range(4)}
