"""The table of whole models."""

from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from models import EXPORTED, MODELS, PORTED
from report import SUBJECT, Results, align, caveats, failures, heading, join_sections

MODEL_LIBRARIES = (*EXPORTED, "llama.cpp")
RUNTIMES = ("onnxruntime", "openvino")
MEMORY_NOTE = "The peak is of the resident set. Its rise is after imports, and leaves out code."
TOLERANCE = 1e-4
# llama.cpp keeps its keys and values in float16, and rounds activations to the weights' dtype.
LOOSER = {"llama.cpp": 5e-2}


def compare_results(results: Results, cell: str, tolerance: float = TOLERANCE) -> None:
    """frit's cell fails if its numbers are not each peer's, relative to the largest."""
    found = {name: each.get("results", {}).get(cell) for name, each in results.items()}
    ours = found.pop(SUBJECT, None)
    for peer, theirs in found.items():
        if ours is None or theirs is None or peer == "torch.compile":
            continue
        error = np.abs(np.subtract(ours, theirs)).max() / np.abs(theirs).max()
        if not error <= LOOSER.get(peer, tolerance):
            results[SUBJECT]["errors"][cell] = f"the result is {error:.2g} away from {peer}'s"
            results[SUBJECT]["seconds"].pop(cell, None)  # It may have failed before.


def render_models(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in MODEL_LIBRARIES if library in results}
    rows = [["model", "work", "library", "ms", "peak MB", "rise", f"time / {SUBJECT}'s"]]
    against_runtimes, against_eager = [], []
    for cell in cells:
        times = {name: x["seconds"][cell] for name, x in results.items() if cell in x["seconds"]}
        for number, (library, time) in enumerate(times.items()):
            memory = (f"{each / 1e6:,.0f}" for each in results[library]["peak_bytes"][cell])
            ratio = f"{time / times[SUBJECT]:.2f}" if number and SUBJECT in times else ""
            names = ["", ""] if number else cell.split("/")
            rows.append([*names, library, f"{time * 1e3:,.2f}", *memory, ratio])
        if times.keys() >= {SUBJECT, *RUNTIMES}:
            against_runtimes.append(min(times[each] for each in RUNTIMES) / times[SUBJECT])
        if cell in PORTED and times.keys() >= {SUBJECT, "torch"}:
            against_eager.append(times["torch"] / times[SUBJECT])
    summary = [
        f"{peer} / {SUBJECT}: geometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}"
        for peer, ratios in (
            ("The faster of ONNX Runtime and OpenVINO", against_runtimes),
            ("On training and Whisper, eager PyTorch", against_eager),
        )
        if ratios
    ]
    missing = [
        line
        for name in MODEL_LIBRARIES
        for line in caveats(results, [x for x in cells if name in MODELS[x].libraries], [name])
    ]
    return join_sections(
        [*heading(results)[:-1], MEMORY_NOTE],
        align(rows),
        summary,
        [*failures(results, cells), *dict.fromkeys(missing)],
    )
