"""Runs each library in a process of its own, and collects its times."""

import contextlib
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from report import Measurements, Results


def environment() -> dict[str, str]:
    """Settings under which every library runs at its best."""
    variables = dict(os.environ)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        variables.pop(name, None)
    # glibc then keeps freed memory. Otherwise page faults take most of the time on large arrays.
    return variables | {
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": "8589934592",
        "MALLOC_ARENA_MAX": "1",
    }


def describe_machine() -> str:
    path = Path("/proc/cpuinfo")
    details = path.read_text() if path.exists() else ""
    model = re.search(r"model name\s*: (.*)", details)
    units = [unit for unit in ("avx2", "avx512f", "asimd") if unit in details.split()]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    name = model[1] if model else platform.machine()
    return ", ".join([name, f"{cores} cores", *units, f"Python {platform.python_version()}"])


class Worker:
    """A process of measure.py."""

    def __init__(self, library: str, device: str) -> None:
        self.library = library
        self.measured = Measurements(
            version="(missing)", machine=describe_machine(), seconds={}, errors={}
        )
        self.process = subprocess.Popen(
            [sys.executable, str(Path(__file__).with_name("measure.py")), library, device],
            env=environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        greeting = self._receive()
        self.fatal = greeting.get("error")
        self.measured["version"] = greeting.get("version", "(missing)")

    def _receive(self) -> dict[str, Any]:
        for line in self.process.stdout or ():
            if line.startswith('{"'):
                return dict(json.loads(line))
            print(line, end="", file=sys.stderr)
        self.fatal = f"its process ended early, with status {self.process.wait()}"
        return {"error": self.fatal}

    def _ask(self, line: str) -> dict[str, Any]:
        if self.fatal:
            return {"error": self.fatal}
        print(line, file=self.process.stdin, flush=True)
        return self._receive()

    def load(self, cell: str) -> None:
        """Does what comes before the timing of a model."""
        if error := self._ask(f"load {cell}").get("error"):
            self.measured["errors"][cell] = error

    def measure(self, cell: str) -> None:
        """A cell keeps its best time, and one that has ever failed has none."""
        times, errors = self.measured["seconds"], self.measured["errors"]
        if cell in errors:
            return
        outcome = self._ask(cell)
        if "error" in outcome:
            errors[cell] = outcome["error"]
            times.pop(cell, None)
        else:
            seconds = outcome["seconds"]
            times[cell] = min(seconds, times.get(cell, seconds))
            if "ulps" in outcome:
                self.measured.setdefault("ulps", {})[cell] = outcome["ulps"]
            if "peak_bytes" in outcome:
                self.measured.setdefault("peak_bytes", {})[cell] = outcome["peak_bytes"]
            if "results" in outcome:
                self.measured.setdefault("results", {})[cell] = outcome["results"]
            print(f"{self.library:14} {cell:36} {seconds * 1e6:14,.2f} us", file=sys.stderr)

    def close(self) -> None:
        self.process.communicate()


def merge(earlier: Measurements | None, later: Measurements) -> Measurements:
    """Keeps the outcomes of other cells, if they are from the same machine and version."""
    if earlier and (earlier["machine"], earlier["version"]) == (later["machine"], later["version"]):
        redone = later["seconds"].keys() | later["errors"].keys()
        for cell in earlier["seconds"].keys() - redone:
            later["seconds"][cell] = earlier["seconds"][cell]
        for cell in earlier["errors"].keys() - redone:
            later["errors"][cell] = earlier["errors"][cell]
        later["peak_bytes"] = earlier.get("peak_bytes", {}) | later.get("peak_bytes", {})
        later["results"] = earlier.get("results", {}) | later.get("results", {})
        later["ulps"] = earlier.get("ulps", {}) | later.get("ulps", {})
    return later


def run_in_turns(
    libraries: Sequence[str], cells: Sequence[str], rounds: int, device: str = "cpu"
) -> Results:
    """Cell by cell, so that a machine whose speed drifts is the same for all the libraries."""
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(contextlib.closing(Worker(each, device))) for each in libraries
        ]
        for cell in list(cells) * rounds:
            for worker in workers:
                worker.measure(cell)
    return {worker.library: worker.measured for worker in workers}


def run_library(library: str, cells: Sequence[str], device: str = "cpu") -> Measurements:
    return run_in_turns([library], cells, 1, device)[library]
