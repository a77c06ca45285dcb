"""What each rank does in test_distributed.py: ranks.py FUNCTION [ARGUMENT...]"""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

import frit
from frit import nn

group = frit.distributed.init(timeout=float(os.getenv("TIMEOUT", "120")))
RANKS = range(group.size)


def values(rank, *shape):
    return np.asarray(np.random.default_rng(rank).standard_normal(shape), np.float32)


def same(tensor, expected):
    np.testing.assert_array_equal(np.asarray(tensor), np.asarray(expected), strict=True)


def refused(kind, *texts, call):
    try:
        call()
    except kind as error:
        message = str(error)
    else:
        raise AssertionError(f"no {kind.__name__} about {texts} was raised")
    assert all(text in message for text in texts), message


def collectives(kind="cpu"):
    device = frit.Device(kind if kind != "cuda" else f"cuda:{group.local_rank}")
    for shape in ((), (0, 2), (6, 5), (30_003,)) if kind == "cpu" else ((6, 5),):
        every = np.stack([values(rank, *shape) for rank in RANKS])
        own, total = frit.asarray(every[group.rank], device=device), frit.sum(every, axis=0)
        assert group.all_reduce(own).device == device
        same(group.all_reduce(own), total)
        same(group.all_reduce(own, "mean"), frit.mean(every, axis=0))
        same(group.all_reduce(own, "max"), every.max(0))
        same(group.all_gather(own), np.concatenate(every) if shape else every)
        same(group.broadcast(own, group.size - 1), every[-1])
        if len(shape) == 2:
            same(group.reduce_scatter(own), np.split(np.asarray(total), group.size)[group.rank])
            same(group.all_reduce(own.T[::-1], "min"), every.min(0).T[::-1])
    same(
        group.all_reduce(frit.asarray(200, dtype=frit.uint8, device=device)),
        np.uint8(200 * group.size % 256),
    )
    same(group.all_reduce(frit.asarray([group.rank == 1, False], device=device)), [True, False])
    group.barrier()


def through_nccl():
    library = ctypes.CDLL(os.environ["FRIT_DRIVER_PATH"] + "/libnccl.so.2")
    collectives("cuda")
    groups = library.frit_nccl_groups()
    assert groups >= 10
    # Unless all ranks can use it, none does.
    same(group.all_gather(frit.asarray(group.rank, device="cpu" if group.rank else "cuda")), [0, 1])
    assert library.frit_nccl_groups() == groups
    # Whatever a failed transfer was to write must never be read.
    total = group.all_reduce(frit.ones(4, device=f"cuda:{group.local_rank}"))
    library.frit_nccl_fail()
    while library.frit_nccl_aborts() == 0:
        time.sleep(0.01)
    refused(frit.errors.DeviceError, "a transfer of NCCL's failed", call=total.tolist)


def on_one_gpu():
    os.environ["CUDA_VISIBLE_DEVICES"] = "0,1"[: 1 + 2 * group.rank]
    same(group.all_gather(frit.asarray(group.rank, device="cuda:0")), RANKS)
    assert ctypes.CDLL(os.environ["FRIT_DRIVER_PATH"] + "/libnccl.so.2").frit_nccl_groups() == 0


def gradients():
    def pulled(collective):
        return frit.grad(lambda x: frit.sum(collective(x) * (group.rank + 1)))(frit.ones(6))

    total = np.full(6, sum(RANKS) + group.size, np.float32)
    same(pulled(group.all_reduce), total)
    same(pulled(group.all_gather), total)
    same(pulled(group.broadcast), total * (group.rank == 0))
    same(pulled(group.reduce_scatter), np.repeat(np.float32(RANKS) + 1, 6 // group.size))


def train(path):
    frit.random.seed(group.rank)
    model = nn.Sequential(nn.Linear(5, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 3))
    model.unused = nn.Parameter([1.0])
    group.broadcast_state(model)
    optimizer = frit.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=0.01)
    examples = values(0, 64, 5), values(0, 64, 5)[:, :3].argmax(1)
    batches = nn.Batches(examples, 16, seed=0, rank=group.rank, ranks=group.size)
    for _ in range(5):
        for x, y in batches:
            found = frit.backward(nn.cross_entropy(model(x), y))
            group.average_gradients(found, model.parameters(), bucket_bytes=600)
            optimizer.step(found)
    for value in model.state_dict().values():
        same(group.broadcast(value), value)
    if group.rank == 0:
        frit.save(path, model.state_dict())


def partial_use():
    a, b = nn.Parameter([1.0]), nn.Parameter(np.ones(2))
    found = frit.backward(frit.sum(4 * (b if group.rank else a)))
    group.average_gradients(found, [a, b])
    assert (found[a].tolist(), found[b].tolist()) == ([2], [2, 2])


def disagreements():
    rank, x = group.rank, frit.ones(2)
    refused(
        ValueError,
        "float32 (2,)",
        "float32 (3,)",
        call=lambda: group.all_reduce(frit.ones(2 + rank)),
    )
    refused(ValueError, "int64", call=lambda: group.all_gather(x if rank else [1, 2]))
    refused(ValueError, "from rank 0", "from rank 1", call=lambda: group.broadcast(x, rank))
    refused(ValueError, "disagree", call=lambda: group.broadcast(x, 7 * rank))
    refused(
        ValueError,
        "barrier",
        "all_reduce",
        call=lambda: group.all_reduce(x) if rank else group.barrier(),
    )
    refused(ValueError, "does not divide", call=lambda: group.reduce_scatter(frit.ones(3)))
    model = nn.Sequential(*(nn.Linear(1, 1) for _ in range(20)), nn.Linear(2 + rank, 1))
    refused(ValueError, "20.weight as float32 (1, 3)", call=lambda: group.broadcast_state(model))
    kind = IndexError if rank else RuntimeError
    refused(kind, "index 2", call=lambda: group.all_reduce(x[frit.arange(2) + rank]))
    same(group.all_reduce(x), np.float32([2, 2]))


def dropping():
    def mask():
        frit.random.seed(3)
        return nn.dropout(frit.ones(200 + group.rank))[None, :200]

    assert len({tuple(row) for row in group.all_gather(mask()).tolist()}) == group.size
    same(mask(), mask())
    after = frit.random.normal(5)
    same(group.broadcast(after), after)


def quantised_weights():
    layer = nn.Linear(32, 4)
    layer.weight.set(frit.quantize(values(group.rank, 4, 32), "q4_0"))
    group.broadcast_state(layer)
    same(layer.weight.quantized.bytes, frit.quantize(values(0, 4, 32), "q4_0").bytes)


def messages():
    after, before = (group.rank + 1) % group.size, (group.rank - 1) % group.size
    shapes = (), (0, 2), (6, 5), (1_000_003,)
    for shape in shapes:  # All send first, which would be a deadlock if a send awaited its recv.
        group.send(values(group.rank, *shape).T, after)
    same(group.all_reduce(frit.asarray(1)), group.size)
    for shape in shapes:
        same(group.recv(before), values(before, *shape).T)
    group.send(frit.asarray([True, False]), before)
    same(group.recv(after), [True, False])
    refused(ValueError, "is not another", call=lambda: group.send(1, group.rank))
    refused(ValueError, "is not another", call=lambda: group.recv(group.size))
    refused(ValueError, "stop_gradient", call=lambda: group.send(frit.track(frit.ones(1)), after))


def perceptron():
    frit.random.seed(0)
    return nn.Sequential(*(each for _ in range(6) for each in (nn.Linear(8, 8), nn.Tanh())))


def overlapped():
    model = perceptron()

    def averaged(bucket_bytes, label=0):
        labels = frit.arange(4) + frit.asarray(label)
        found = frit.backward(nn.cross_entropy(model(values(group.rank, 4, 8)), labels))
        group.average_gradients(found, model.parameters(), bucket_bytes=bucket_bytes)
        return found.values()

    for small, whole in zip(averaged(1), averaged(1 << 20), strict=True):
        same(small, whole)
    kind = IndexError if group.rank == 1 else RuntimeError
    refused(kind, "index 8", call=lambda: averaged(1, 5 * (group.rank == 1)))
    same(group.all_reduce(frit.asarray(1)), group.size)


class Momentum(frit.optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.1})

    def update(self, value, gradient, state, group):
        state["velocity"] = 0.9 * state.get("velocity", 0) + gradient
        return value - group["lr"] * state["velocity"]


def steps(model, optimizer, count):
    """All ranks take the same batches, so the results do not depend on how many they are."""
    for _ in range(count):
        x = values(optimizer.steps, 4, 8)
        optimizer.step(frit.backward(nn.mse_loss(model(x), x)))
    return {**model.state_dict(), **optimizer.state_dict()}


def same_states(found, expected):
    assert sorted(found) == sorted(expected)
    for name, value in found.items():
        same(value, expected[name])


def sharded():
    for kind in (frit.optim.AdamW, frit.optim.Adafactor, Momentum):
        plain, model = perceptron(), perceptron()
        optimizer = kind(model.parameters())
        group.shard(optimizer)
        same_states(steps(model, optimizer, 3), steps(plain, kind(plain.parameters()), 3))
    model = nn.Sequential(*(nn.Linear(256, 256, False) for _ in range(6)))
    optimizer = frit.optim.Adam(model.parameters())
    group.shard(optimizer)
    frit.eval(model.parameters())
    before = frit.stats().bytes_in_use
    optimizer.step(frit.backward(frit.sum(model(frit.ones(256)))))
    assert frit.stats().bytes_in_use - before < 1.05 * 2 * 6 * 256 * 256 * 4 / group.size
    refused(TypeError, "LBFGS", call=lambda: group.shard(frit.optim.LBFGS(model.parameters())))


def resume_sharded(path):
    """Each run adds two steps to the checkpoint."""
    plain, model = perceptron(), perceptron()
    optimizer = frit.optim.AdamW(model.parameters())
    group.shard(optimizer)
    if Path(path).exists():
        nn.load_checkpoint(path, model, optimizer)
    found = steps(model, optimizer, 2)
    same_states(found, steps(plain, frit.optim.AdamW(plain.parameters()), optimizer.steps))
    nn.save_checkpoint(path, model, optimizer)
    print(f"{optimizer.steps} steps")


def awaits_a_rank_that_has_ended():
    if group.rank == 1:
        return group.send(frit.ones(2), 0)
    same(group.recv(1), np.ones(2, np.float32))
    return refused(frit.errors.DeviceError, "rank 1 has ended", call=lambda: group.recv(1))


def on_two_networks():
    networks = group.all_gather(frit.asarray(Path("/proc/self/ns/net").stat().st_ino))
    assert (len(set(networks.tolist())), group.local_rank) == (2, 0)
    all_is_well()


def all_is_well():
    messages()
    overlapped()
    sharded()
    collectives()
    quantised_weights()
    dropping()
    gradients()
    if group.size == 2:
        partial_use()
        disagreements()


def one_dies(how):
    group.barrier()
    if group.rank == 1:
        if how == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if how == "stuck":
            time.sleep(600)
        sys.exit(0 if how == "returns" else "rank 1 gives up")
    group.all_reduce(frit.ones(2))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    print(f"rank {group.rank} of {group.size} is done")
