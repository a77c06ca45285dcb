"""Laziness, fusion and the counters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import frit
from support import assert_close, launches, normal
from support.layers import LAYERS, softmax


@pytest.mark.parametrize("rows", [8, 600])
@pytest.mark.parametrize("program", LAYERS)
def test_a_hand_written_layer_is_one_launch(program: Callable[..., Any], rows: int) -> None:
    arrays = [normal(rows, 512, seed=seed) for seed in range(program.__code__.co_argcount - 1)]
    tensors = [frit.asarray(array) for array in arrays]
    before = frit.stats().launches
    results = program(frit, *tensors)
    assert frit.stats().launches == before
    frit.eval(*results)
    assert frit.stats().launches == before + 1
    references = program(np, *(array.astype(np.float64) for array in arrays))
    for result, reference in zip(results, references, strict=True):
        assert_close(result, reference)
    assert frit.stats().launches == before + 1


def test_code_for_the_standard_is_fused():
    def standardise(x):
        xp = x.__array_namespace__()
        return (x - xp.mean(x, axis=1, keepdims=True)) / xp.std(x, axis=1, keepdims=True)

    assert launches(standardise(frit.asarray(np.arange(64.0).reshape(4, 16)))) == 1


def test_a_new_scalar_or_batch_size_compiles_nothing() -> None:
    frit.eval(softmax(frit, frit.asarray(normal(8, 100)) * 0.5))
    before = frit.stats().compilations
    for rows, scale in ((9, 0.25), (31, 7.0)):
        frit.eval(softmax(frit, frit.asarray(normal(rows, 100)) * scale))
    assert frit.stats().compilations == before


def test_temporaries_never_reach_memory() -> None:
    a, b = (frit.asarray(normal(256, 1024, seed=seed)) for seed in range(2))
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    frit.sum((a - b) * (a - b)).item()
    assert frit.stats().peak_bytes - before < 4096
    del a, b
    assert frit.stats().bytes_in_use <= before - 2 * 256 * 1024 * 4


def test_eval_searches_containers() -> None:
    x = frit.asarray(normal(5))
    results = [x + float(i) for i in range(12)]
    frit.eval()
    frit.eval((results[0], results[1]))
    frit.eval({"a": [results[2], (results[3], None)], "step": 3, "name": "run"}, *results[4:])
    before = frit.stats().launches
    for i, result in enumerate(results):
        assert_close(result, normal(5) + i)
    assert frit.stats().launches == before


def test_eval_refuses_a_container_that_holds_itself() -> None:
    loop: list[Any] = []
    loop.append({"again": loop})
    with pytest.raises(ValueError, match="holds itself"):
        frit.eval(loop)


def test_explain_computes_nothing() -> None:
    y = frit.exp(frit.asarray(normal(5)))
    before = frit.stats().launches
    assert "exp" in frit.explain({"y": y})
    assert frit.stats().launches == before
    assert f"launches={before}," in repr(frit.stats())


def test_a_long_chain_is_evaluated_or_dropped_without_recursion() -> None:
    x = frit.zeros(2, dtype=frit.int32)
    tracked = frit.track(frit.zeros(2))
    for _ in range(50_000):
        x = x + 1
        tracked = tracked + 1
    assert x.tolist() == [50_000, 50_000]
