"""Whose a gradient is, how long history lives, and what may leave it."""

import cmath
import gc
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import frit
from frit import nn, optim
from support import HALVES, assert_close, dtype_named, normal, run_python
from support.each_device import on_each_gpu


@pytest.mark.parametrize(
    ("change", "then"),
    [
        ("a *= 0.5", 0.5),
        ("a.set(3)", 3),
        ("a.data = a.data * 2", 2),
        ("a[...] = 4", 4),
        ("nn.init.zeros_(a)", 0),
        ("a.requires_grad = False; a.requires_grad = True", 1),
        ("model.load_state_dict({'a': 5.0, 'b': 1.0})", 5),
        ("model.to(frit.float64)", 1),
        ("for _ in range(50): a += 1", 51),
    ],
)
@pytest.mark.parametrize("when", ["before backward", "after backward"])
def test_a_gradient_belongs_to_the_parameter(change, then, when):
    model = nn.Module()
    a, b = model.a, model.b = nn.Parameter(1.0), nn.Parameter(1.0)
    loss = a * a + b
    gradients = frit.backward(loss) if when == "after backward" else None
    with frit.no_grad():
        exec(change, {"a": a, "model": model, "nn": nn, "frit": frit})
    gradients = gradients or frit.backward(loss)
    assert (gradients[a].item(), gradients[a].dtype) == (2, a.dtype)
    optim.SGD([a, b], lr=0.5).step(gradients)
    assert (a.item(), b.item()) == (then - 1, 0.5)


@on_each_gpu
def test_a_gradient_follows_its_parameter_to_a_device(gpu):
    model = nn.Linear(1, 1)
    total = frit.backward(frit.sum(model.bias * 3))
    model.to(gpu)
    total += frit.backward(frit.sum(model.bias * 4))
    assert (total[model.bias].device, total[model.bias].tolist()) == (gpu, [7])


def test_the_gradients_at_several_values_of_a_parameter_add_up():
    p = nn.Parameter(2.0)
    first = p * p
    p.set(5)
    gradients = frit.backward(first + p * p)
    assert (len(gradients), gradients[p].item()) == (1, 4 + 10)


def test_a_result_of_track_stays_a_leaf_when_it_is_updated_within_no_grad():
    w = frit.track(1.0)
    for _ in range(10):
        gradients = frit.backward(w * w)
        with frit.no_grad():
            w -= 0.25 * gradients[w]
    assert (w.item(), gradients[w].item()) == (2**-10, 2**-8)
    w -= 1
    with pytest.raises(ValueError, match="within no_grad"):
        gradients[w]


@pytest.mark.parametrize("dtype", HALVES)
def test_a_half_precision_gradient_is_summed_in_float32(dtype):
    def used_often(x):
        return sum(frit.astype(x * 1, frit.float32) for _ in range(count))

    count = 600 if dtype == "bfloat16" else 2100
    x = frit.ones((), dtype=dtype_named(dtype))
    w, total = frit.track(x), frit.Gradients()
    for _ in range(count):
        total += frit.backward(w * 1)
    for found in (
        total[w],
        frit.backward(used_often(w))[w],
        frit.grad(used_often)(x),
        frit.grad(frit.checkpoint(used_often))(x),
    ):
        assert (found.dtype, found.item()) == (x.dtype, count)


STEP = "optimizer.step(frit.backward(loss))"
LOOPS = {
    "a list of losses": f"{STEP}; kept.append(loss)",
    "a list of losses that were read": f"loss.item(); {STEP}; kept.append(loss)",
    "a total": f"{STEP}; total += loss",
    "a total, before the step": f"total = total + loss / 8; {STEP}",
    "a scaled loss": "optimizer.step(frit.backward(loss / 4)); kept.append(loss)",
    "another metric": f"kept.append(frit.mean(abs(y))); {STEP}",
    "no step": "frit.eval(frit.backward(loss)[weight]); kept.append(loss)",
    "a validation loss": f"{STEP}; kept.append(frit.mean(model(x))); kept[-1].item()",
    "a checkpoint": f"loss = frit.mean(frit.checkpoint(model)(x)); {STEP}; kept.append(loss)",
    "vmap": f"loss = frit.mean(frit.vmap(model)(x)); {STEP}; kept.append(loss)",
    "a gradient penalty": "loss, dx = frit.value_and_grad(lambda x: frit.mean(model(x)))(x); "
    "optimizer.step(frit.backward(loss + frit.sum(dx**2))); kept.append(loss)",
    "a transform of parameters": "loss, dw = frit.value_and_grad(lambda w: frit.mean("
    "frit.tanh(x @ w)))(weight); weight.set(weight - dw); frit.eval(weight); kept.append(loss)",
    "track at each step": "loss = frit.mean(frit.tanh(x @ w @ w)); kept.append(loss); "
    "w = frit.track(w - frit.backward(loss)[w]); frit.eval(w)",
    "a thread for each step": f"in_new_thread(lambda: {STEP}); kept.append(loss)",
    "a thread for each pass": "in_new_thread(lambda: frit.eval(frit.backward(loss)[weight])); "
    "kept.append(loss)",
}


def in_new_thread(work):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
        task = Path("/proc/self/task", str(pool.submit(threading.get_native_id).result()))
    # Python's join returns before the thread's destructors have handed its history over.
    while task.exists():
        time.sleep(0.001)


@pytest.mark.parametrize("name", LOOPS)
def test_memory_stays_flat(name):
    model = nn.Sequential(nn.Linear(128, 128), nn.Tanh(), nn.Linear(128, 128))
    names = {"frit": frit, "model": model, "x": frit.asarray(normal(128, 128)), "kept": []}
    names |= {"optimizer": optim.SGD(model.parameters(), lr=0.01), "total": frit.zeros(())}
    names |= {"weight": model[0].weight, "w": frit.track(model[0].weight)}
    names |= {"in_new_thread": in_new_thread}
    step = compile(f"y = model(x); loss = frit.mean(y * y); {LOOPS[name]}", name, "exec")
    gc.collect()
    sizes = []
    for _ in range(60):
        exec(step, names)
        sizes.append(frit.stats().bytes_in_use)
    assert min(sizes[40:]) - max(sizes[:20]) < 128 * 128 * 4
    assert all(math.isfinite(each.item()) for each in [*names["kept"], names["total"]])


RUNNING_TOTAL = """import resource, frit
w, total, peaks = frit.nn.Parameter(1.0), 0, []
for _ in range(2):
    for _ in range(30000):
        loss = w * w
        frit.backward(loss)
        total += loss
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
print(total.item(), peaks[1] - peaks[0] < 2000)
"""


def test_a_running_total_keeps_no_chain_of_autograd_nodes():
    assert run_python(RUNNING_TOTAL) == "60000.0 True\n"


def test_a_kept_loss_has_the_value_of_its_own_step():
    w, kept = nn.Parameter(1.0), []
    optimizer = optim.SGD([w], lr=0.25)
    for _ in range(12):
        kept.append(w * w)
        optimizer.step(frit.backward(kept[-1]))
    assert [each.item() for each in kept] == [4.0**-step for step in range(12)]


def test_losses_share_a_forward_pass():
    w, other = nn.Parameter([1.0, 2.0]), nn.Parameter(1.0)
    squares, cubes = w * w, w * w * w
    first, second = frit.sum(squares), frit.sum(3 * squares)
    for _ in range(10):
        assert frit.backward(squares[0])[w].tolist() == [2, 0]
        assert frit.backward(cubes[1])[w].tolist() == [0, 12]
    optim.SGD([w], lr=1).step(frit.backward(first))
    frit.backward(other * other)
    for _ in range(2):
        assert frit.backward(second)[w].tolist() == [6, 12]


def test_other_losses_may_come_between_two_that_share_a_forward_pass():
    w = nn.Parameter(3.0)
    shared, total = w * w, frit.Gradients()
    total += frit.backward(shared * 2)
    for _ in range(3):
        total += frit.backward(w * 10)
    total += frit.backward(shared * 5)
    assert total[w].item() == 12 + 30 + 30


def test_a_forward_pass_may_set_a_parameter_many_times():
    w, loss = nn.Parameter(1.0), 0
    for _ in range(20):
        w.data = w.data + 1
        loss += w * w
    assert frit.backward(loss)[w].item() == sum(2 * value for value in range(2, 22))


def test_losses_may_all_be_computed_before_the_first_backward():
    w = nn.Parameter(1.0)
    losses = [w * factor for factor in range(20)]
    assert [frit.backward(loss)[w].item() for loss in losses * 2] == [*range(20)] * 2


def test_features_that_every_step_uses_keep_their_history():
    encoder, head = nn.Parameter(3.0), nn.Parameter(1.0)
    features, optimizer = encoder * encoder, optim.SGD([head], lr=1)
    for step in range(10):
        gradients = frit.backward(head * features)
        assert gradients[encoder].item() == 6 * (1 - 9 * step)
        optimizer.step(gradients)


def test_a_pullback_outlives_the_steps():
    w = nn.Parameter(3.0)
    y, pullback = frit.vjp(lambda x: x * x * w, 2.0)
    frit.backward(y)
    for _ in range(10):
        optim.SGD([w], lr=1).step(frit.backward(w * w))
    assert pullback(1.0)[0].item() == 12


@pytest.mark.parametrize("through", [lambda f: f, frit.checkpoint, frit.vmap])
def test_history_that_was_released_raises_and_its_value_stays(through):
    w = nn.Parameter([3.0])
    old = w * w
    frit.backward(old)
    w.set([3.0])
    frit.backward(w * w)
    later = through(lambda v: v * old[0])(w)
    assert later.tolist() == [27]
    assert frit.grad(lambda x: frit.sum(x * old))(1.0).item() == 9
    for loss in (old, later):
        with pytest.raises(ValueError, match=r"earlier step.*stop_gradient"):
            frit.backward(loss)


def test_a_state_that_is_carried_over_a_step_with_its_history_raises():
    w = nn.Parameter(0.5)
    state = frit.tanh(w)
    optim.SGD([w], lr=0.1).step(frit.backward(state))
    with pytest.raises(ValueError, match="stop_gradient"):
        frit.backward(w * state)
    assert_close(frit.backward(w * frit.stop_gradient(state))[w], math.tanh(0.5))


EXPORTS = [np.asarray, np.sin, np.linalg.inv, np.from_dlpack, memoryview, lambda x: np.array([x])]


@pytest.mark.parametrize("export", EXPORTS)
def test_an_array_of_a_tensor_that_is_being_differentiated_is_refused(export):
    p = nn.Parameter([[2.0]])
    for attempt in (lambda: export(p), lambda: export(p * 2), lambda: frit.grad(export)(p.data)):
        with pytest.raises(BufferError, match="stop_gradient"):
            attempt()
    expected = export(np.array([[2]], np.float32)).tolist()
    with frit.no_grad():
        assert export(p).tolist() == expected
    assert export(frit.stop_gradient(p)).tolist() == expected
    p.requires_grad = False
    assert export(p).tolist() == expected


@on_each_gpu
def test_nor_is_it_copied_from_a_gpu(gpu):
    with pytest.raises(BufferError, match="stop_gradient"):
        np.asarray(frit.track(frit.ones(2, device=gpu)))


@pytest.mark.parametrize("function", [math.exp, cmath.exp, float])
def test_a_python_number_is_refused_only_inside_a_transform(function):
    def f(x):
        return x * abs(function(x))

    for attempt in (lambda: frit.grad(f)(1.0), lambda: frit.jvp(f, (1.0,), (1.0,))):
        with pytest.raises(TypeError, match="stop_gradient"):
            attempt()
    w = frit.track(1.0)
    assert function(w * 1) == function(1.0)
    assert_close(frit.grad(lambda x: x * abs(function(w)))(1.0), abs(function(1.0)))


def test_plain_reads_stay(tmp_path):
    def f(x):
        frit.save(tmp_path / "x.npy", x)
        assert (x.item(), x.tolist(), int(x), bool(x), f"{x:.1f}") == (2, 2, 2, True, "2.0")
        return np.float32(3) * (np.ones(()) * x)

    assert frit.grad(f)(2.0).item() == 3
    assert np.load(tmp_path / "x.npy") == 2


@pytest.mark.parametrize(
    "statement",
    [
        "layer.bias.set(w)",
        "layer.bias[:] = w",
        "layer.bias.data = w",
        "layer.load_state_dict({'bias': w}, strict=False)",
        "nn.Parameter(w)",
    ],
)
@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_parameter_refuses_what_a_transform_differentiates(statement, is_frozen):
    def f(w):
        exec(statement, {"layer": layer, "nn": nn, "w": w})
        return frit.sum(layer.bias)

    layer = nn.Linear(1, 1).requires_grad_(not is_frozen)
    with pytest.raises(ValueError, match="stop_gradient"):
        frit.grad(f)(frit.ones(1))


def test_a_bfloat16_loop_from_pytorch_habit_follows_float32_in_flat_memory():
    def train(dtype):
        frit.random.seed(0)
        x = frit.random.normal((256, 16))
        labels = frit.argmax(x[:, :4], axis=1)
        model = nn.Sequential(nn.Linear(16, 64), nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 4))
        model.to(dtype)
        optimizer, losses, sizes = optim.AdamW(model.parameters(), lr=3e-4), [], []
        for _ in range(300):
            loss = nn.cross_entropy(model(frit.astype(x, dtype)), labels)
            optimizer.step(frit.backward(loss))
            losses.append(loss)
            sizes.append(frit.stats().bytes_in_use)
        assert sizes[-1] - sizes[10] <= 300 * 4
        return np.array([loss.item() for loss in losses])

    wide, narrow = train(frit.float32), train(frit.bfloat16)
    assert wide[-1] < wide[0] / 3
    np.testing.assert_allclose(narrow, wide, rtol=0.02)


def test_a_bfloat16_run_with_batch_norm_resumes_to_the_bit(tmp_path):
    def start():
        model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)).to(frit.bfloat16)
        return model, optim.SGD(model.parameters())

    (model, optimizer), (resumed, its_optimizer) = start(), start()
    optimizer.step(frit.backward(frit.sum(model(frit.astype(normal(8, 2), frit.bfloat16)))))
    nn.save_checkpoint(tmp_path / "run.safetensors", model, optimizer)
    nn.load_checkpoint(tmp_path / "run.safetensors", resumed, its_optimizer)
    assert resumed[1].running_var.tolist() == model[1].running_var.tolist()


def test_listing_a_layer_does_not_rename_its_parameters_for_an_optimiser():
    def start(lists_a_layer):
        model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
        parameters = model.parameters()
        if lists_a_layer:
            model[0].parameters()
        return optim.Adam(parameters)

    assert list(start(True).state_dict()) == list(start(False).state_dict())
