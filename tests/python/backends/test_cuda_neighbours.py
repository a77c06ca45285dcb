"""Memory and streams that are shared with PyTorch, CuPy and JAX, which takes a real GPU."""

import numpy as np
import pytest

import frit
from support import gpus, is_real_cuda, run_python

IS_REAL = any(map(is_real_cuda, gpus()))
pytestmark = pytest.mark.skipif(not IS_REAL, reason="no real CUDA device is being tested")

# So much work is still queued when the other library starts, that a missing wait shows.
SIZE, STEPS = 1 << 26, 40


def count_up(x, finish=lambda x: None):
    for _ in range(STEPS):
        x = x + 1
        finish(x)
    return x


@pytest.mark.parametrize("name", ["torch", "cupy", "jax.numpy"])
def test_each_side_waits_for_the_others_queued_work(name):
    other = pytest.importorskip(name)
    theirs = other.from_dlpack(count_up(frit.zeros(SIZE, device="cuda"), frit.eval))
    assert (float(theirs.min()), float(theirs.max())) == (STEPS, STEPS)
    ours = frit.from_dlpack(count_up(theirs))
    assert ours.device == frit.Device("cuda:0")
    assert (frit.min(ours).item(), frit.max(ours).item()) == (2 * STEPS, 2 * STEPS)


def test_torch_shares_the_memory_itself_on_a_stream_of_its_own():
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        theirs = count_up(torch.zeros(SIZE, dtype=torch.bfloat16, device="cuda"))
        ours = frit.from_dlpack(theirs.reshape(-1, 8).T)
        assert frit.min(ours).item() == STEPS
        assert torch.from_dlpack(ours, copy=False).data_ptr() == theirs.data_ptr()


def test_a_block_is_not_reused_while_torch_has_work_queued_on_it():
    torch = pytest.importorskip("torch")
    x = frit.ones(SIZE, device="cuda")
    theirs = torch.from_dlpack(x)
    total = sum(theirs.min() for _ in range(STEPS))
    del x, theirs
    frit.eval(frit.zeros(SIZE, device="cuda"))
    assert total.item() == STEPS


@pytest.mark.parametrize("first", ["frit", "torch"])
def test_both_find_the_wheels_libraries_whichever_starts_first(first):
    pytest.importorskip("torch")
    code = f"""
def with_frit():
    import frit
    x = frit.ones((8, 8, 8, 8), device="cuda")
    y = frit.conv2d(x @ x, x)
    assert "by cuDNN" in frit.explain(y) and ": matmul" in frit.explain(y)
    return frit.max(y).item()
def with_torch():
    import torch
    x = torch.ones((8, 8, 8, 8), device="cuda")
    return torch.conv2d(x @ x, x).max().item()
print(with_{first}(), with_frit(), with_torch())
"""
    assert np.array(run_python(code, FRIT_DRIVER_PATH="").split(), float).tolist() == [8**4] * 3
