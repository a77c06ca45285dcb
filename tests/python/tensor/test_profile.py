"""Profiles, and the counts that keep speed and memory from slipping."""

import json
import threading

import numpy as np
import pytest

import frit
from support import normal


def computed(*shape):
    x = frit.asarray(normal(*shape)) + 0
    frit.eval(x)
    return x


def test_a_profile_lists_each_kernel_with_its_ops_calls_time_and_bytes():
    x, row = computed(8, 512), computed(512)
    frit.eval(frit.sin(x))
    with frit.profile() as profile:
        for _ in range(3):
            frit.eval(frit.exp(x) * row + x)
        frit.eval(x @ x.T)
    frit.eval(frit.cos(x))
    by_ops = {tuple(kernel.ops): kernel for kernel in profile.kernels}
    assert set(by_ops) == {("exp", "multiply", "add"), ("matmul",)}
    fused = by_ops["exp", "multiply", "add"]
    assert (fused.calls, fused.bytes, fused.device) == (3, 3 * 4 * (2 * x.size + 512), x.device)
    assert fused.bytes_per_second == fused.bytes / fused.seconds > 0
    assert profile.kernels[0].seconds >= profile.kernels[1].seconds
    assert "element-wise kernel over (8, 512): exp, multiply, add" in str(profile)


def test_a_profile_of_nothing_says_why():
    with frit.profile() as profile:
        frit.exp(frit.ones(3))
    assert profile.kernels == []
    assert "Evaluate the work" in str(profile)


def test_profiles_nest_and_a_trace_has_every_threads_launches(tmp_path):
    x, path = computed(100), tmp_path / "trace.json"
    with frit.profile() as outer:
        frit.eval(frit.sum(x))
        with frit.profile() as inner:
            thread = threading.Thread(target=frit.eval, args=(-x,))
            thread.start()
            thread.join()
    assert [kernel.ops for kernel in inner.kernels] == [["negative"]]
    outer.save_trace(path)
    first, second = json.loads(path.read_text())["traceEvents"]
    assert (first["ph"], first["args"]) == ("X", {"ops": "reduce_add", "bytes": 404})
    assert first["tid"] != second["tid"]
    assert 0 <= first["ts"] < first["ts"] + first["dur"] <= second["ts"]
    with pytest.raises(OSError, match="absent"):
        outer.save_trace(tmp_path / "absent" / "trace.json")


def test_a_users_name_stays_text_in_a_trace(tmp_path):
    name = 'twice "é"\\\n'

    op = frit.CustomOp(name, frit.zeros_like, cpu=lambda x: 2 * np.asarray(x))
    with frit.profile() as profile:
        frit.eval(op(computed(3)))
    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text(encoding="utf-8"))["traceEvents"]
    assert f"custom op {name}" in [event["name"] for event in events]


def bytes_kept_by(work):
    before = frit.stats().bytes_in_use
    result = work()
    frit.eval(result)
    return frit.stats().bytes_in_use - before, result


def test_history_keeps_only_the_values_that_its_rules_read():
    x, w = computed(64, 32), frit.track(computed(32, 256))
    kept, loss = bytes_kept_by(lambda: frit.sum(frit.reshape(((x @ w) + 1) * 2 / 4, (-1,))))
    assert kept == 4
    expected = np.repeat(np.asarray(x).sum(0)[:, None] / 2, 256, axis=1)
    np.testing.assert_allclose(frit.backward(loss)[w], expected, atol=1e-5)


def test_a_backward_pass_lets_go_of_each_cotangent_as_it_passes():
    x, weights = computed(2048, 16), [frit.track(computed(16, 16)) for _ in range(12)]
    for w in weights:
        x = x @ w
    _, loss = bytes_kept_by(lambda: frit.sum(x * x))
    gradients = frit.backward(loss)
    norm = sum(frit.sum(frit.abs(gradients[w])) for w in weights)
    frit.reset_peak_bytes()
    frit.eval(norm)
    assert frit.stats().peak_bytes - frit.stats().bytes_in_use < 4 * (4 * x.size)
