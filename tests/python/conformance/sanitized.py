"""A short run of each kind of kernel on cuda:0, in one process, for compute-sanitizer to watch."""

import sys

import frit
from conformance.__main__ import run_matching
from frit import nn


def attend(heads, queries, keys, width):
    shapes = ((heads, queries), (1, keys), (1, keys))
    inputs = [frit.ones((2, *each, width), dtype=frit.bfloat16, device="cuda") for each in shapes]
    result, pull_back = frit.vjp(
        lambda *each: nn.scaled_dot_product_attention(*each, enable_gqa=True), *inputs
    )
    frit.eval(pull_back(result))
    return bool(frit.all(result == 1))


if __name__ == "__main__":
    attended = all(attend(*sizes) for sizes in ((1, 150, 150, 64), (3, 5, 700, 80)))
    cases = [f"brief/{name}" for name in ("rows", "columns", "scatter", "sort", "scan", "tiles")]
    sys.exit(run_matching("cuda:0", *cases, "brief/quantized", "reduce/ragged") or not attended)
