"""Runs seeded random programs in every way that frit can, and shrinks those that go wrong."""

import argparse
import contextlib
import faulthandler
import os
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

BASELINE = {
    "FRIT_FUSE": "0",
    "FRIT_JIT": "off",
    "FRIT_DEVICE": "cpu",
    "OMP_NUM_THREADS": "1",
}
MOST_FAILURES = 5
PROGRESS_SECONDS = 60


def fuzz(seeds: range, denser: int) -> Counter[str]:
    # These load frit, which must find the baseline's settings.
    from fuzz.generator import generate, is_smooth
    from fuzz.judge import WAYS, Judge
    from fuzz.program import source
    from fuzz.shrink import shrink

    faulthandler.enable()
    warnings.simplefilter("ignore")
    last_report = time.monotonic()
    with contextlib.closing(Judge()) as judge:
        for seed in seeds:
            program = generate(seed)
            ways = [name for name, way in WAYS.items() if seed % way.period < denser]
            ways += ["PyTorch"] * is_smooth(seed)
            judge.counts["programs"] += 1
            if failure := judge.failure(program, ways):
                counts = judge.counts + Counter(failures=1)
                ways = [failure.way] if failure.way in WAYS else ["PyTorch"] * is_smooth(seed)

                def fails(smaller, ways=ways, way=failure.way):
                    with contextlib.suppress(Exception):  # The reference may not take it.
                        return (judge.failure(smaller, ways) or [None])[0] == way

                program = shrink(program, fails)
                text = (judge.failure(program, ways) or failure).text
                print(f"\nprogram {seed}, {failure.way}: {text}\n{source(program)}", flush=True)
                judge.counts = counts
                if counts["failures"] == MOST_FAILURES:
                    break
            if time.monotonic() - last_report > PROGRESS_SECONDS:
                last_report = time.monotonic()
                print(f"at program {seed}", file=sys.stderr)
        return judge.counts


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--programs", type=int, default=200_000, help="(default: %(default)s)")
    parser.add_argument("--first", type=int, default=0, help="the first program's seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument(
        "--denser", type=int, default=1, help="run so many times as many in the slow ways"
    )
    arguments = parser.parse_args()
    if min(arguments.programs, arguments.jobs, arguments.denser) < 1:
        parser.error("--programs, --jobs and --denser must be at least 1")
    os.environ.update(BASELINE)
    seeds = range(arguments.first, arguments.first + arguments.programs)
    # In runs, since the kind of a program goes by its seed.
    size = -(-len(seeds) // arguments.jobs)
    shares = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    with ProcessPoolExecutor(arguments.jobs, get_context("fork")) as pool:
        counts = sum(pool.map(partial(fuzz, denser=arguments.denser), shares), Counter())
    for name in sorted({*counts, "failures"}):
        print(f"{counts[name]:12,} {name}")
    return 1 if counts["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
