"""Loaded tensors owe nothing to their file, and a killed save leaves nothing for good."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import frit
from support import assert_same, environment

INDEX = "model.safetensors.index.json"
NAMES = ["a.npy", "a.npz", "a.gguf", "a.safetensors", INDEX]


def save(path, x):
    if path.suffix == ".npy":
        frit.save(path, x)
    else:
        options = {"shard_bytes": 8} if path.name == INDEX else {}
        frit.save(path, {"first": x[:1], "second": x[:2], "x": x}, **options)


def load(path, **options):
    loaded = frit.load(path, **options)
    return loaded if path.suffix == ".npy" else loaded["x"]


def names_in(folder):
    return {each.name for each in folder.iterdir()}


def files_of(path):
    shards = json.loads(path.read_text())["weight_map"].values() if path.name == INDEX else ()
    return {path.name, *shards}


@pytest.mark.parametrize("name", NAMES)
def test_a_loaded_tensor_stays_when_its_file_is_overwritten(name, tmp_path):
    save(tmp_path / name, x := np.arange(1 << 21))
    size = sum(each.stat().st_size for each in tmp_path.iterdir())
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    loaded = load(tmp_path / name, device="cpu")
    assert x.nbytes <= frit.stats().peak_bytes - before <= size
    for each in tmp_path.iterdir():
        each.write_bytes(b"other")
    assert_same(loaded, x)


@pytest.mark.parametrize("name", NAMES)
def test_mmap_maps_the_file_or_is_refused(name, tmp_path):
    save(tmp_path / name, x := np.arange(1000))
    if name == "a.npz":
        with pytest.raises(ValueError, match="npz file cannot be mapped"):
            load(tmp_path / name, mmap=True)
        return
    before = frit.stats().bytes_in_use
    loaded = load(tmp_path / name, mmap=True, device="cpu")
    assert frit.stats().bytes_in_use <= before
    assert_same(loaded, x)


def test_every_layout_of_npy_loads_with_mmap(tmp_path):
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    for number, array in enumerate((x.T, x.astype(">i4"), x[:0], x[1, 1])):
        np.save(path := tmp_path / f"{number}.npy", array)
        assert frit.load(path, mmap=True).tolist() == array.tolist()


# A write past the limit of size ends the process, or with a handler stops it, in its largest file.
SAVER = """
import ctypes, pathlib, resource, signal, sys
import frit
from test_file_safety import save
x, libc = frit.ones(50_000), ctypes.CDLL(None)
frit.eval(x)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
stay = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda _: (print(flush=True), sys.stdin.read()))
if sys.argv[2] == "stays":
    libc.signal(signal.SIGXFSZ, stay)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
save(pathlib.Path(sys.argv[1]), x)
"""


def start_saver(path, how):
    command, pipe = [sys.executable, "-c", SAVER, path, how], subprocess.PIPE
    return subprocess.Popen(
        command, env=environment(FRIT_JIT="off"), cwd=Path(__file__).parent, stdin=pipe, stdout=pipe
    )


def kill_a_save(path):
    with start_saver(path, "dies") as saver:
        assert saver.wait() == -signal.SIGXFSZ


@pytest.mark.parametrize("name", NAMES)
def test_a_save_deletes_what_killed_ones_left_and_nothing_of_a_live_one(name, tmp_path):
    save(path := tmp_path / name, np.arange(3))
    old = files_of(path)
    with start_saver(path, "stays") as live:
        assert live.stdout.readline() == b"\n"
        its_own = names_in(tmp_path) - old
        kill_a_save(path)
        assert names_in(tmp_path) > old | its_own > old
        assert load(path).tolist() == [0, 1, 2]
        save(path, np.arange(4))
        assert names_in(tmp_path) == files_of(path) | its_own
        live.kill()
    save(path, np.arange(5))
    assert names_in(tmp_path) == files_of(path)
    assert load(path).tolist() == [0, 1, 2, 3, 4]


def test_saves_side_by_side_leave_one_whole_checkpoint(tmp_path):
    path = tmp_path / INDEX
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: save(path, np.full(3, value)), range(20)))
    assert len({x[0].item() for x in frit.load(path).values()}) == 1
    assert names_in(tmp_path) == files_of(path)


def test_a_users_file_with_the_name_of_a_shard_stays(tmp_path):
    kill_a_save(path := tmp_path / INDEX)
    theirs = {f"model-0000{i}-of-00003.safetensors" for i in (1, 3)} | {".frit-notes.partial"}
    for name in theirs:
        (tmp_path / name).write_text("mine")
    save(path, np.arange(3))
    assert names_in(tmp_path) == files_of(path) | theirs
    assert {(tmp_path / name).read_text() for name in theirs} == {"mine"}
