"""npz, safetensors and sharded checkpoints, against NumPy and the safetensors package."""

import io
import json
import pickle
import signal
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import frit
from support import NUMPY_DTYPES, assert_same, run_program, run_python, sample

safetensors = pytest.importorskip("safetensors")
numpy_files = pytest.importorskip("safetensors.numpy")

INDEX = "model.safetensors.index.json"
NAMES = ["a.npz", "a.safetensors", INDEX]


def arrays(dtypes):
    generator = np.random.default_rng(2)
    shapes = [(3, 5), (), (0,), (2, 0, 3)]
    return {
        f"{dtype}/{shape}": sample(generator, shape, dtype) for dtype in dtypes for shape in shapes
    }


def assert_all_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        assert_same(frit.asarray(found[name]), array)


SHARED = [dtype for dtype in NUMPY_DTYPES if dtype != "complex128"]


@pytest.mark.parametrize("compress", [False, True])
def test_npz_both_ways(compress, tmp_path):
    path, given = tmp_path / "a.npz", arrays(NUMPY_DTYPES)
    given |= {"fortran": np.ones((2, 3)).cumsum(1).T, "swapped": np.arange(3, dtype=">i4")}
    (np.savez_compressed if compress else np.savez)(path, **given)
    loaded = frit.load(path)
    assert_all_same(loaded, given)
    frit.save(path, loaded, compress=compress)
    with np.load(path) as saved:
        assert list(saved) == list(given)
        assert_all_same(dict(saved), given)
        assert {each.compress_type for each in saved.zip.infolist()} == {8 if compress else 0}


def test_zip64_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez(tmp_path / "a.npz", **(given := arrays(["int16"])))
    assert b"PK\6\6" in (tmp_path / "a.npz").read_bytes()
    assert_all_same(frit.load(tmp_path / "a.npz"), given)


def test_zip64_is_written(tmp_path):
    frit.save(tmp_path / "a.npz", dict.fromkeys(map(str, range(66_000)), frit.asarray(5)))
    with np.load(tmp_path / "a.npz") as saved:
        assert (len(saved), saved["65999"]) == (66_000, 5)


def test_safetensors_both_ways(tmp_path):
    path, given, notes = (
        tmp_path / "a.safetensors",
        arrays([*SHARED, "bfloat16"]),
        {'é"\n': "\0 😀"},
    )
    numpy_files.save_file(given, path, notes)
    assert_all_same(frit.load(path), given)
    assert frit.load_metadata(path) == notes
    frit.save(path, given, metadata=notes)
    assert list(frit.load(path)) == list(given)
    assert_all_same(numpy_files.load_file(path), given)
    with safetensors.safe_open(path, "np") as file:
        assert file.metadata() == notes


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_and_views_are_saved_by_value(name, tmp_path):
    x = frit.reshape(frit.arange(6), (2, 3))
    given = {"": x.T, 'a"\\\n': x[::-1], "naïve 😀": x, "../b.npy": x[0, 0], "{}": frit.zeros(3)}
    frit.save(tmp_path / name, given)
    assert [(key, y.tolist()) for key, y in frit.load(tmp_path / name).items()] == [
        (key, y.tolist()) for key, y in given.items()
    ]


@pytest.mark.parametrize("name", NAMES[:2])
def test_an_empty_dict_and_a_misleading_name(name, tmp_path):
    frit.save(tmp_path / name, {})
    assert frit.load((tmp_path / name).rename(tmp_path / "weights.npy")) == {}


@pytest.mark.parametrize("length", [0x7B, 0x280, 0x580, 0x4B50, 0x3C])
def test_a_header_length_that_looks_like_another_format(length, tmp_path):
    header = b'{"x":{"dtype":"I16","shape":[1],"data_offsets":[0,2]}}'.ljust(length)
    (tmp_path / "a").write_bytes(struct.pack("<Q", length) + header + b"\7\0")
    assert frit.load(tmp_path / "a")["x"].tolist() == [7]


@pytest.mark.parametrize("name", NAMES)
def test_a_large_file_survives_being_saved_over(name, tmp_path):
    path, given = tmp_path / name, {"flag": np.array([True]), "x": np.arange(1 << 21)}
    frit.save(path, given)
    before = frit.stats().bytes_in_use
    loaded = frit.load(path, mmap=name != "a.npz")
    assert (frit.stats().bytes_in_use - before < 1000) == (name != "a.npz")
    frit.save(path, loaded)
    frit.save(path, {"x": loaded["x"][::-1]})
    kept, loaded["x"][0] = loaded["x"][:], 5
    assert_same(kept, given["x"])
    assert_same(frit.load(path)["x"], given["x"][::-1])
    assert len(list(tmp_path.iterdir())) == (2 if name == INDEX else 1)


def test_misaligned_tensors_of_a_large_file(tmp_path):
    x = np.arange(1 << 21)
    header = json.dumps({"x": {"dtype": "I64", "shape": x.shape, "data_offsets": [0, x.nbytes]}})
    (tmp_path / "a").write_bytes(struct.pack("<Q", 101) + header.encode().ljust(101) + x.tobytes())
    assert_same(frit.load(tmp_path / "a", mmap=True)["x"], x)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_shards_of_others_are_read(encoding, tmp_path):
    given = arrays(["float32", "uint8"]) | {"é": np.ones(2)}
    places = {name: f"part {i % 3}.safetensors" for i, name in enumerate(given)}
    for shard in set(places.values()):
        own = {name: x for name, x in given.items() if places[name] == shard}
        numpy_files.save_file(own, tmp_path / shard, {"format": "pt"})
    text = json.dumps(
        {"metadata": {"total_size": 1}, "weight_map": places}, indent=2, ensure_ascii=False
    )
    (tmp_path / INDEX).write_text(text, encoding, newline="\r\n")
    assert_all_same(frit.load(tmp_path / INDEX), given)
    assert frit.load_metadata(tmp_path / INDEX) == {"format": "pt"}


def test_shards_are_written_for_others(tmp_path):
    given = {
        name: np.full(size, 1, np.int8) for name, size in zip("abcd", [4, 6, 20, 1], strict=True)
    }
    frit.save(tmp_path / INDEX, given, shard_bytes=10)
    index = json.loads((tmp_path / INDEX).read_text())
    assert index["metadata"] == {"total_size": 31}
    assert list(index["weight_map"].values()) == [
        f"model-0000{i}-of-00003.safetensors" for i in (1, 1, 2, 3)
    ]
    found = {
        name: numpy_files.load_file(tmp_path / shard)[name]
        for name, shard in index["weight_map"].items()
    }
    assert_all_same(found, given)


FULL_DISK = """import resource, signal, frit
signal.signal(signal.SIGXFSZ, signal.{handling})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    frit.save({path!r}, {{"small": frit.ones(2), "large": frit.ones(50_000)}}, **{options})
except OSError as error:
    print(error)"""


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("crashes", [False, True])
def test_after_a_full_disk_or_a_crash_the_old_file_is_whole(name, crashes, tmp_path):
    options = {"shard_bytes": 8} if name == INDEX else {}
    frit.save(tmp_path / name, old := {"small": np.arange(2), "large": np.arange(3)}, **options)
    files = set(tmp_path.iterdir())
    code = FULL_DISK.format(
        handling="SIG_DFL" if crashes else "SIG_IGN", path=str(tmp_path / name), options=options
    )
    if crashes:
        process = run_program(sys.executable, "-c", code, FRIT_JIT="off")
        assert process.returncode == -signal.SIGXFSZ, process.stderr
        assert set(tmp_path.iterdir()) > files
    else:
        assert "File too large" in run_python(code, FRIT_JIT="off")
        assert set(tmp_path.iterdir()) == files
    assert_all_same(frit.load(tmp_path / name), old)


def tensors_file(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(shape=(1,), offsets=(0, 4), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def npy(array, **header):
    file = io.BytesIO()
    if header:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False} | header
        )
    else:
        np.save(file, array)
    return file.getvalue()


def zipped(members, method=zipfile.ZIP_STORED, claim=None):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        if claim:
            archive.filelist[0].file_size = claim
    return file.getvalue()


BAD_FILES = {
    "the limit is 100000000": struct.pack("<Q", 1 << 60) + b"{}",
    "truncated: its header claims 999 bytes": struct.pack("<Q", 999) + b"{}",
    "malformed": tensors_file(b'{"x": }'),
    "not an object": tensors_file(b"[]"),
    "nested too deeply": tensors_file(b'{"x":' + b"[" * 100_000),
    "the key 'x' twice": tensors_file(b'{"x":{},"x":{}}'),
    "a shape's axes, is 64": tensors_file({"x": entry([1] * 65)}, b"1234"),
    "tensor 'x': its dtype 'F8_E4M3' is not supported": tensors_file({"x": entry(dtype="F8_E4M3")}),
    'lacks a "dtype"': tensors_file({"x": 1}),
    '"shape" must be a list of integers': tensors_file({"x": entry([-1])}),
    '"data_offsets" must be': tensors_file({"x": entry(offsets=[0, 1 << 63])}),
    "takes 8 bytes, but its data_offsets": tensors_file({"x": entry([2])}, b"1234"),
    "too large": tensors_file({"x": entry([1 << 40] * 2)}),
    "truncated: tensor 'x'": tensors_file({"x": entry([1 << 40], [0, 4 << 40])}),
    "overlaps another": tensors_file({"x": entry(), "y": entry()}, b"1234"),
    "follows a gap": tensors_file({"x": entry(offsets=[1, 5])}, b"12345"),
    "take 4 bytes, but 5 follow": tensors_file({"x": entry()}, b"12345"),
    "object of strings": tensors_file({"__metadata__": {"a": 1}}),
    "pickled Python objects": zipped({"x.npy": npy(np.array([None]))}),
    "as PyTorch's own files do": zipped({"archive/data.pkl": pickle.dumps({})}),
    "it is a Python pickle": pickle.dumps({"x": 1}),
    "member 'notes.txt': it is not an npy file": zipped({"notes.txt": "some notes"}),
    "two tensors named 'x'": zipped({"x": npy(1), "x.npy": npy(1)}),
    "takes 4398046511104 bytes": zipped({"x.npy": npy(None, shape=(1 << 40,))}),
    "in the archive cannot hold": zipped({"x.npy": npy(None, shape=(1 << 38,))}, 8, claim=1 << 41),
    "ends before its 4000 bytes": zipped({"x.npy": npy(None, shape=(900,))}, 8, claim=4000),
    "CRC error": zipped({"x.npy": npy(np.frombuffer(b"abcd", "u1"))}).replace(b"abcd", b"abce"),
    "zip's method 12": zipped({"x.npy": npy(1)}, zipfile.ZIP_BZIP2),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
    "web page": b"<!DOCTYPE html><html>",
    'no "weight_map"': b'{"architectures": []}',
    "outside the index's folder": b'{"weight_map": {"x": "../other.safetensors"}}',
    "shard 'bad': it is not a safetensors file": b'{"weight_map": {"x": "bad"}}',
    "puts tensor 'z' in the shard 'good', which lacks it": b'{"weight_map": {"z": "good"}}',
    "tensor 'y', which the index lacks": b'{"weight_map": {"x": "good"}}',
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(cause, tmp_path):
    (tmp_path / "good").write_bytes(tensors_file({"x": entry(), "y": entry([0], [4, 4])}, b"1234"))
    (tmp_path / "bad").write_bytes(BAD_FILES[cause])
    frit.reset_peak_bytes()
    with pytest.raises(ValueError, match=r"^load: ") as caught:
        frit.load(tmp_path / "bad")
    assert cause in str(caught.value)
    assert str(tmp_path / "bad") in str(caught.value)
    assert frit.stats().peak_bytes - frit.stats().bytes_in_use < 10_000


@pytest.mark.parametrize("name", NAMES)
def test_every_truncation_is_refused(name, tmp_path):
    frit.save(path := tmp_path / name, {"x": frit.arange(3), "y": frit.ones(2)})
    whole = path.read_bytes().rstrip(b"\n")
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=name):
            frit.load(path)


def test_saving_an_index_harms_no_other_checkpoint(tmp_path):
    (tmp_path / "run").mkdir()
    first, link = tmp_path / "run" / INDEX, tmp_path / INDEX
    frit.save(first, {"x": 1})
    link.symlink_to(first)
    assert frit.load(link)["x"].item() == 1
    frit.save(link, {"x": 2})
    for stem in ("model-base", "model-2"):
        frit.save(other := tmp_path / f"{stem}.safetensors.index.json", {"x": 3})
        link.write_bytes(other.read_bytes())
        frit.save(link, {"x": 2})
        assert [frit.load(each)["x"].item() for each in (first, link, other)] == [1, 2, 3]


def test_pytorch_may_write_to_a_mapped_tensor_and_the_file_stays(tmp_path):
    torch = pytest.importorskip("torch")
    frit.save(path := tmp_path / "a.safetensors", {"w": frit.ones(1 << 22)})
    assert torch.from_dlpack(frit.load(path, mmap=True)["w"]).mul_(2)[-1] == 2
    assert frit.load(path)["w"][-1].item() == 1


def test_pythons_floats_keep_their_digits(tmp_path):
    frit.save(tmp_path / "a.npz", given := {"time": 1766744448.5, "losses": [0.1], "step": 3})
    assert {name: x.tolist() for name, x in frit.load(tmp_path / "a.npz").items()} == given


def test_a_missing_shard_is_named(tmp_path):
    (tmp_path / INDEX).write_text('{"weight_map": {"x": "absent"}}')
    with pytest.raises(OSError, match="shard 'absent': No such file"):
        frit.load(tmp_path / INDEX)


def test_what_a_format_cannot_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = frit.ones(1)
    for name, tensors, options, error, message in [
        ("a.npy", {"x": x}, {}, ValueError, "one tensor and no name"),
        ("a.npz", x, {}, ValueError, "Pass a dict"),
        ("a.npz", {"x": x}, {"metadata": {"a": "b"}}, ValueError, "no metadata"),
        ("a.npz", {"h": frit.astype(x, frit.bfloat16)}, {}, TypeError, "'h': npy has no bfloat16"),
        ("a.npz", {"a\0b": x}, {}, ValueError, "name of a file"),
        ("a.npz", {1: x}, {}, TypeError, "must be a str"),
        ("a.npz", {"\udcff": x}, {}, ValueError, "UTF-8"),
        ("a.npz", {"x": "text"}, {}, TypeError, "'x': cannot make a tensor"),
        ("a.safetensors", {"z": np.ones(1, complex)}, {}, TypeError, "no complex128"),
        ("a.safetensors", {"__metadata__": x}, {}, ValueError, "for itself"),
        ("a.safetensors", {"x": x}, {"metadata": {"a": 1}}, TypeError, "must be a str"),
        ("a.safetensors", {"x": x}, {"compress": True}, ValueError, "cannot be compressed"),
        ("a.safetensors", {"x": x}, {"shard_bytes": 1}, ValueError, "index.json"),
    ]:
        with pytest.raises(error, match=message):
            frit.save(name, tensors, **options)
    assert list(Path().iterdir()) == []
