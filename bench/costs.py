"""Costs that no one program's time shows: bandwidth, overhead, start-up, memory and scaling.

    costs.py PROBE [ARGUMENT...]

prints the figures of one probe as JSON. `render_costs` runs each in a fresh process.
"""

import inspect
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from libraries import LOADERS
from measure import PROGRAM_PACE, make_timer, median_of_batches, resident_bytes, warm_up
from programs import NAMES, ROW, SIZES, Function, as_tuple, bytes_moved, define, make_inputs
from report import align, join_sections
from workers import describe_machine, environment

SMALL, _, LARGE = SIZES
FEW_ELEMENTS = 16


def seconds_of(library: Any, program: Function, *inputs: object) -> float:
    timer = make_timer(program, inputs, library)
    return median_of_batches(timer, warm_up(timer, PROGRAM_PACE), PROGRAM_PACE)


def bandwidth() -> dict[str, list[float]]:
    """Bytes per second of each program, and of the faster of two copies just before it."""
    from kernel_cases import staggered_like
    from kernels_in_openmp import LOOPS

    frit, numpy = LOADERS["frit"]("cpu"), LOADERS["numpy"]("cpu")
    source = np.ones(LARGE, np.float32)
    destination = staggered_like(source)
    copy = partial(LOOPS.copy, source.ctypes.data, source.nbytes, destination.ctypes.data)
    figures = {}
    for name, reference in define(numpy.ops).items():
        inputs = map(frit.array, make_inputs(reference, LARGE))
        copying = min(seconds_of(numpy, copy, streams) for streams in (True, False))
        own = seconds_of(frit, define(frit.ops)[name], *inputs)
        figures[name] = [bytes_moved(reference, LARGE) / own, 2 * source.nbytes / copying]
    return figures


def small_add() -> dict[str, float]:
    libraries = {name: LOADERS[name]("cpu") for name in ("frit", "numpy", "torch")}
    figures: dict[str, float] = {}
    for name, library in [*libraries.items()] * 3:
        a, b = (library.array(np.ones(FEW_ELEMENTS, np.float32)) for _ in range(2))
        best, wait = figures.get(name, 1.0), library.wait
        for _ in range(10):
            start = time.perf_counter()
            if wait is None:
                for _ in range(20_000):
                    a + b
            else:
                for _ in range(20_000):
                    wait(a + b)
            best = min(best, (time.perf_counter() - start) / 20_000)
        figures[name] = best
    return figures


def small_add_in_cpp(library: str) -> float:
    folder = Path(str(__import__(library).__file__)).parent
    if library == "frit":
        headers, binaries = Path(__file__).parents[1] / "include", folder.parents[1] / "src"
        flags = ["-lfrit"]
    else:
        headers, binaries, flags = folder / "include", folder / "lib", ["-ltorch_cpu", "-lc10"]
    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(__file__).with_name("small_add.cpp"), f"{scratch}/small_add"
        compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", f"-DUSE_{library.upper()}"]
        places = [f"-I{headers}", f"-L{binaries}", f"-Wl,-rpath,{binaries}"]
        subprocess.run([*compiler, str(source), "-o", built, *places, *flags], check=True)
        return float(subprocess.check_output([built, str(FEW_ELEMENTS)]))


def first_results(name: str) -> dict[str, float]:
    """Seconds to each program's first result, after another program has started the library."""
    library = LOADERS[name]("cpu")
    start = library.prepare(lambda x: -x)
    make_timer(start, [library.array(np.ones(SMALL, np.float32))], library)(1)
    figures = {}
    for title, program in define(library.ops).items():
        inputs = [library.array(each) for each in make_inputs(program, SMALL)]
        figures[title] = make_timer(library.prepare(program), inputs, library)(1)
    return figures


def peak_memory(name: str) -> list[float]:
    """Allocated and resident bytes over those of inputs and outputs, with a compiled kernel."""
    import frit

    library = LOADERS["frit"]("cpu")
    program = define(library.ops)[name]

    def run(size: int) -> int:
        parameters = inspect.signature(program).parameters
        inputs = [frit.ones((ROW,) if each in "wc" else (size // ROW, ROW)) for each in parameters]
        frit.eval(inputs)
        frit.eval(outputs := as_tuple(program(*inputs)))
        return sum(4 * each.size for each in (*inputs, *outputs))

    for _ in range(2000):
        run(8 * SMALL)
    frit.reset_peak_bytes()
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    needed = run(LARGE)
    return [frit.stats().peak_bytes / needed, (resident_bytes("VmHWM") - before) / needed]


def scaling() -> dict[str, float]:
    """The time for ten times the work, over the time for the work."""
    import frit

    library = LOADERS["frit"]("cpu")
    figures = {}
    for name in ("exp", "softmax", "squared_error"):
        program, times = define(library.ops)[name], []
        for rows in (LARGE // ROW, 10 * LARGE // ROW):
            inputs = [
                frit.random.normal((rows, ROW)) for _ in inspect.signature(program).parameters
            ]
            frit.eval(inputs)
            times.append(seconds_of(library, program, *inputs))
        figures[f"{name}, from {LARGE:,} elements"] = times[1] / times[0]

    def chain(nodes: int, x: Any) -> Any:
        for _ in range(nodes // 2):
            x = frit.sin(x) * 0.5
        return x

    def tree(nodes: int, x: Any) -> Any:
        return [frit.sum(x * number) for number in range(nodes // 2)]

    x = library.array(np.ones(FEW_ELEMENTS, np.float32))
    for graph in (chain, tree):
        few, many = (seconds_of(library, graph, nodes, x) for nodes in (20_000, 200_000))
        figures[f"{graph.__name__}, from 20,000 nodes"] = many / few
    return figures


def loading() -> dict[str, float]:
    """Loads safetensors from the page cache: time over a plain read's, memory over its size."""
    import frit

    def seconds(read: Callable[[], object]) -> float:
        frit.clear_cache()
        start = time.perf_counter()
        _kept = read()
        return time.perf_counter() - start

    shapes = [(768, 2304), (2304,), (768, 768), (768,), (768, 3072), (3072,), (3072, 768), (768,)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        frit.save(path, {str(i): frit.ones(shape) for i, shape in enumerate(12 * shapes)})
        load = partial(frit.load, path, device="cpu")
        frit.clear_cache()
        Path("/proc/self/clear_refs").write_text("5")
        before = resident_bytes("VmRSS")
        load()
        memory = (resident_bytes("VmHWM") - before) / path.stat().st_size
        reads = (load, path.read_bytes, partial(np.fromfile, path, np.uint8))
        rounds = [[seconds(read) for read in reads] for _ in range(9)]
    own, *plain = map(statistics.median, zip(*rounds, strict=True))
    return {"time": own / min(plain), "memory": memory}


PROBES: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        bandwidth,
        small_add,
        small_add_in_cpp,
        first_results,
        peak_memory,
        scaling,
        loading,
    )
}


def probe(*arguments: str) -> Any:
    print("costs", *arguments, file=sys.stderr)
    with tempfile.TemporaryDirectory() as cache:
        variables = environment() | {"FRIT_CACHE_DIR": cache}
        return json.loads(
            subprocess.check_output([sys.executable, __file__, *arguments], env=variables)
        )


def _programs_table() -> list[str]:
    speeds, ours, theirs = (
        probe("bandwidth"),
        probe("first_results", "frit"),
        probe("first_results", "jax.jit"),
    )
    peaks = {name: probe("peak_memory", name) for name in NAMES}
    first_ratios = {name: theirs[name] / ours[name] for name in NAMES}
    bandwidth_titles = ["frit GB/s", "copy GB/s", "frit / copy"]
    first_titles = ["frit first", "jax.jit first", "jax.jit / frit"]
    rows = [["program", *bandwidth_titles, "allocated", "resident", *first_titles]]
    for name in NAMES:
        own, copy = speeds[name]
        ratios = [f"{each:.2f}" for each in (own / copy, *peaks[name])]
        firsts = [
            f"{each:,.0f}" for each in (ours[name] * 1e6, theirs[name] * 1e6, first_ratios[name])
        ]
        rows.append([name, f"{own / 1e9:.1f}", f"{copy / 1e9:.1f}", *ratios, *firsts])
    mean = statistics.geometric_mean(first_ratios.values())
    return [*align(rows), "", f"geometric mean of jax.jit / frit for a first result: {mean:.0f}"]


def _small_add_lines() -> list[str]:
    python = probe("small_add")
    cpp = {name: probe("small_add_in_cpp", name) for name in ("frit", "torch")}
    lines = [f"a + b on {FEW_ELEMENTS} elements, evaluated, in nanoseconds:"]
    for language, times, peer in (("Python", python, "numpy"), ("C++", cpp, "torch")):
        listed = ", ".join(f"{name} {each * 1e9:.0f}" for name, each in times.items())
        lines.append(f"  {language}: {listed}; frit / {peer} {times['frit'] / times[peer]:.2f}")
    return lines


def _loading_lines() -> list[str]:
    figures = probe("loading")
    return [
        "loading 340 MB of safetensors without mapping:",
        f"  time over that of a plain read: {figures['time']:.2f}",
        f"  peak memory over the file's size: {figures['memory']:.2f}",
    ]


def render_costs() -> str:
    return join_sections(
        [
            describe_machine(),
            f"Bandwidth and peak memory are at {LARGE:,} elements.",
            "Memory is relative to the bytes of the inputs and outputs.",
            f"A first result is in microseconds, at {SMALL:,} elements, with an empty cache.",
        ],
        _programs_table(),
        _small_add_lines(),
        _loading_lines(),
        [
            "time for ten times the work, over the time for the work:",
            *(f"  {name}: {each:.2f}" for name, each in probe("scaling").items()),
        ],
    )


if __name__ == "__main__":
    print(json.dumps(PROBES[sys.argv[1]](*sys.argv[2:])))
