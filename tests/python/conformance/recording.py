"""The cases' bits, from one processor to another: `record FOLDER [--whole]`, `replay FOLDER LABEL`.

Inputs are recorded too, since NumPy's own results differ between processors.
"""

import pickle
import shutil
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import frit
from conformance.case import Run, describe
from conformance.catalogue import CASES, choose
from support import DTYPES, Array, to_numpy

CPU = frit.Device("cpu")


@dataclass(frozen=True)
class Taped(Run):
    """It appends each input to `seen`, after replacing it with the next of `given`, if any."""

    given: Iterator[Array] | None = None
    seen: list[Array] = field(default_factory=list)

    def put(self, array: Array) -> frit.Tensor:
        self.seen.append(np.array(array) if self.given is None else next(self.given))
        return super().put(self.seen[-1])


def run(name: str, given: Iterator[Array] | None) -> tuple[list[Array], list[tuple[str, Array]]]:
    taped = Taped(CPU, DTYPES, np.random.default_rng(zlib.crc32(name.encode())), given)
    results = []
    for batch in CASES[name].program(taped):
        frit.eval(batch.results)
        results += [(label, np.array(to_numpy(each))) for label, each in batch.results.items()]
    return taped.seen, results


def record(folder: str, *flags: str) -> bool:
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir()
    for number, case in enumerate(choose(CPU, whole="--whole" in flags)):
        Path(folder, f"{number:04}").write_bytes(pickle.dumps((case.name, *run(case.name, None))))
    return True


def replay(folder: str, title: str) -> bool:
    files, compared, problems = sorted(Path(folder).iterdir()), 0, 0
    for file in files:
        name, inputs, expected = pickle.loads(file.read_bytes())
        for (label, found), (_, wanted) in zip(run(name, iter(inputs))[1], expected, strict=True):
            compared += 1
            for text in describe(found, wanted, ()):
                problems += 1
                print(f"{title}: {name}: {label}: {text}", flush=True)
    print(f"{title}: {problems} of {compared} results differ, in {len(files)} cases")
    compiled = frit.stats().native_compilations
    print(f"{title}: {compiled} kernels were compiled;", *frit.info().splitlines()[1:5:3])
    return compared > 0 and problems == 0


if __name__ == "__main__":
    command = {each.__name__: each for each in (record, replay)}[sys.argv[1]]
    sys.exit(0 if command(*sys.argv[2:]) else f"{sys.argv[1]} failed")
