"""Quantised language models in frit, from C++ and from Python, and in llama.cpp, on the same files.

    quantized.py [--short] [MODEL/FORMAT...]

The files are written on first use, and kept in build/bench-models. `--short` skips the long text.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import frit
from divergence import FORMATS, render_divergences
from gguf_files import gguf_file
from measure import resident_bytes, resident_code_bytes
from models import SMOLLM2_VOCABULARY
from quantized_worker import ROOM
from report import align, join_sections
from workers import describe_machine

HERE, BUILD = Path(__file__).parent, Path(frit.__file__).parents[2]
FILES = [f"{model}/{kind}" for model in ("smollm2", "1b") for kind in FORMATS]
IN_PYTHON = [sys.executable, str(HERE / "quantized_worker.py")]
SUBJECTS = {"C++": [str(BUILD / "examples" / "quantized_worker")], "Python": [*IN_PYTHON, "frit"]}
# Each figure is that of the better of these.
PEERS = {name: [*IN_PYTHON, name] for name in ("llama.cpp", "llama.cpp-flash")}
PROMPT, LONG_PROMPT, FIRST_PROMPT, DECODED, ROUNDS = 256, 4096, 16, 32, 5


def read_bandwidth() -> float:
    """In bytes a second, on all cores."""
    x = frit.random.uniform((1 << 28,))
    frit.eval(x)
    return 4 * x.size / min(timeit.repeat(lambda: frit.eval(frit.sum(x)), number=1, repeat=12))


class Runner:
    """A worker's process. It has no compiled kernels to start from."""

    def __init__(self, command: Sequence[str], file: Path) -> None:
        self.cache = tempfile.TemporaryDirectory()
        self.process = subprocess.Popen(
            [*command, file],
            env=os.environ | {"FRIT_CACHE_DIR": self.cache.name},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._answer()
        self.random, self.own_bytes = np.random.default_rng(0), self.resident("VmRSS")

    def _answer(self) -> list[str]:
        if not self.process.stdout or not (line := self.process.stdout.readline()):
            raise RuntimeError(f"{self.process.args!r} ended early")
        return line.split()

    def resident(self, field: str) -> int:
        process = str(self.process.pid)
        return resident_bytes(field, process) - resident_code_bytes(process)

    def seconds(self, command: str, count: int) -> float:
        time.sleep(0.05)  # Another's threads may still be spinning.
        tokens = self.random.integers(100, SMOLLM2_VOCABULARY, count)
        print(command, *tokens, file=self.process.stdin, flush=True)
        return float(self._answer()[0])

    def close(self) -> None:
        self.process.communicate()
        self.cache.cleanup()


def cache_bytes(file: Path, length: int) -> int:
    """Of frit's keys and values."""
    given = frit.load_metadata(file)
    heads, shared = (given[f"llama.attention.head_count{end}"] for end in ("", "_kv"))
    width = given["llama.embedding_length"] // heads * shared
    return int(2 * 4 * given["llama.block_count"] * width * length)


def first_token(command: Sequence[str], file: Path) -> float:
    with contextlib.closing(Runner(command, file)) as runner:
        return runner.seconds("start", FIRST_PROMPT)


def measure(file: Path, is_short: bool) -> dict[str, dict[str, float]]:
    """By figure and by library. The libraries take turns, and a time is the rounds' median."""
    commands, figures = SUBJECTS | PEERS, {}

    def in_turns(figure: str, seconds: Callable[[str], float], warm_ups: int) -> None:
        rounds = [{name: seconds(name) for name in commands} for _ in range(warm_ups + ROUNDS)]
        figures[figure] = {
            name: statistics.median(each[name] for each in rounds[warm_ups:]) for name in commands
        }

    in_turns("first", lambda name: first_token(commands[name], file), 0)
    with contextlib.ExitStack() as stack:
        runners = {
            name: stack.enter_context(contextlib.closing(Runner(command, file)))
            for name, command in commands.items()
        }
        in_turns("prompt", lambda name: runners[name].seconds("start", PROMPT), 2)
        in_turns("decode", lambda name: runners[name].seconds("decode", DECODED), 2)
        figures["memory"] = {
            name: runner.resident("VmHWM") - runner.own_bytes - cache_bytes(file, PROMPT + ROOM)
            for name, runner in runners.items()
        }
        if not is_short:
            for runner in runners.values():
                runner.seconds("start", LONG_PROMPT)
            in_turns("long", lambda name: runners[name].seconds("decode", DECODED // 2), 1)
    return figures


def render_quantized(names: Sequence[str] = FILES, is_short: bool = False) -> str:
    files, bandwidth = {name: gguf_file(name) for name in names}, read_bandwidth()
    frit.clear_cache()
    rows = [["file", "figure", "llama.cpp", *SUBJECTS, *(f"{each}, ratio" for each in SUBJECTS)]]
    for name, file in files.items():
        figures, size = measure(file, is_short), file.stat().st_size
        rates = {
            "prompt": ("prompt, tokens/s", PROMPT),
            "decode": (f"decode, tokens/s; memory allows {bandwidth / size:,.0f}", DECODED),
            "long": (f"decode after {LONG_PROMPT:,}, tokens/s", DECODED // 2),
            "first": ("first token, ms", 0),
        }
        for figure, (title, count) in rates.items():
            if times := figures.get(figure):
                peer, own = min(times[each] for each in PEERS), [times[each] for each in SUBJECTS]
                shown = (f"{count / t if count else t * 1e3:,.1f}" for t in (peer, *own))
                rows.append([name, title, *shown, *(f"{peer / t:.2f}" for t in own)])
        memory = (f"{figures['memory'][each] / size:.2f}" for each in SUBJECTS)
        rows.append([name, "resident / file", "", *memory, "", ""])
    notes = [
        f"{describe_machine()}. It reads {bandwidth / 1e9:.1f} GB/s.",
        "A ratio is llama.cpp's time over frit's. The first token counts from a fresh process's",
        "opening the file. Resident memory is the peak's rise from then on, less code and cache.",
    ]
    return join_sections(notes, align(rows), [render_divergences()])


if __name__ == "__main__":
    chosen = [each for each in sys.argv[1:] if each != "--short"]
    print(render_quantized(chosen or FILES, "--short" in sys.argv))
