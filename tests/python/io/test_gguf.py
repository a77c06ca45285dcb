"""GGUF's tensors and split files, against the gguf package and files made byte by byte."""

import struct
import sys
from pathlib import Path

import numpy as np
import pytest

import frit
from support import assert_same, run_program, sample

gguf = pytest.importorskip("gguf")
Type = gguf.GGMLQuantizationType

PLAIN = {
    "float16": Type.F16,
    "bfloat16": Type.BF16,
    "float32": Type.F32,
    "float64": Type.F64,
    "int8": Type.I8,
    "int16": Type.I16,
    "int32": Type.I32,
    "int64": Type.I64,
}
FORMATS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "mxfp4"]
FORMATS += ["q2_k", "q3_k", "q4_k", "q5_k", "q6_k"]


def every_type():
    """By name, each tensor's type and its elements or blocks."""
    generator = np.random.default_rng(3)
    entries = {name: (code, sample(generator, (2, 3, 5), name)) for name, code in PLAIN.items()}
    for name in FORMATS:
        row = 2 * gguf.GGML_QUANT_SIZES[Type[name.upper()]][1]
        entries[name] = (Type[name.upper()], generator.integers(0, 100, (3, row), np.uint8))
    return entries


def as_frit(entries):
    return {
        name: frit.QuantizedTensor(frit.asarray(x), name) if name in FORMATS else x
        for name, (_, x) in entries.items()
    }


def write_by_package(path, entries, alignment=None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    if alignment:
        writer.add_custom_alignment(alignment)
    for name, (code, x) in entries.items():
        writer.add_tensor(name, x.view(np.uint8), raw_dtype=code)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def assert_loaded(loaded, entries):
    assert list(loaded) == list(entries)
    for name, (code, x) in entries.items():
        if name in FORMATS:
            assert loaded[name].format == name
            assert_same(loaded[name].bytes, x)
            assert_same(frit.dequantize(loaded[name]), gguf.dequantize(x, code))
        else:
            assert_same(loaded[name], x)


def assert_package_reads(paths, entries):
    found = [each for path in paths for each in gguf.GGUFReader(path).tensors]
    assert [each.name for each in found] == list(entries)
    for each, (code, x) in zip(found, entries.values(), strict=True):
        assert (each.tensor_type, each.data.tobytes()) == (code, x.tobytes())
        assert each.data.view(np.uint8).shape == x.view(np.uint8).shape


@pytest.mark.parametrize("alignment", [None, 1, 4096])
@pytest.mark.parametrize("mmap", [False, True])
def test_it_reads_what_the_package_writes(mmap, alignment, tmp_path):
    write_by_package(tmp_path / "m.gguf", entries := every_type(), alignment)
    assert_loaded(frit.load(tmp_path / "m.gguf", mmap=mmap), entries)


@pytest.mark.parametrize("alignment", [None, 1, 8192])
def test_it_writes_the_bytes_that_the_package_writes(alignment, tmp_path):
    metadata = {"general.alignment": alignment} if alignment else {}
    entries = every_type()
    frit.save(tmp_path / "m.gguf", as_frit(entries), metadata=metadata)
    assert_package_reads([tmp_path / "m.gguf"], entries)
    write_by_package(tmp_path / "theirs.gguf", entries)
    frit.save(tmp_path / "m.gguf", as_frit(entries), metadata={"general.architecture": "llama"})
    assert (tmp_path / "m.gguf").read_bytes() == (tmp_path / "theirs.gguf").read_bytes()


@pytest.mark.parametrize("alignment", [None, 8, 256])
def test_it_reads_the_parts_that_the_package_writes(alignment, tmp_path):
    entries = every_type()
    write_by_package(
        tmp_path / "m.gguf", entries, alignment, split_max_tensors=7, small_first_shard=True
    )
    first = tmp_path / "m-00001-of-00004.gguf"
    assert_loaded(frit.load(first, mmap=True), entries)
    assert not any(key.startswith("split.") for key in frit.load_metadata(first))
    (tmp_path / "link").symlink_to(first)
    assert list(frit.load(tmp_path / "link")) == list(entries)


def test_the_package_reads_the_parts_that_it_writes(tmp_path):
    entries, metadata = every_type(), {"general.alignment": 128, "name": "x"}
    frit.save(tmp_path / "m.gguf", as_frit(entries), metadata=metadata, shard_bytes=2000)
    paths = sorted(tmp_path.iterdir())
    assert [path.name for path in paths] == [f"m-0000{i}-of-00004.gguf" for i in (1, 2, 3, 4)]
    assert_package_reads(paths, entries)
    for index, path in enumerate(paths):
        reader = gguf.GGUFReader(path)
        assert sum(each.n_bytes for each in reader.tensors) <= 2000
        keys = "split.no", "split.count", "split.tensors.count"
        found = [(reader.fields[key].types[0].name, reader.fields[key].contents()) for key in keys]
        assert found == [("UINT16", index), ("UINT16", 4), ("INT32", len(entries))]
    assert_loaded(frit.load(paths[0]), entries)
    assert frit.load_metadata(paths[0]) == metadata


def text(value):
    return struct.pack("<Q", len(value)) + value.encode()


def number(key, value):
    return text(key) + struct.pack("<II", 4, value)


def tensor(name="x", extents=(1,), code=0, offset=0):
    return text(name) + struct.pack(f"<I{len(extents)}QIQ", len(extents), *extents, code, offset)


def model(*tensors, keys=(), data=bytes(64), version=3, alignment=32):
    header = b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(keys))
    header += b"".join([*keys, *tensors])
    return header + bytes(-len(header) % alignment) + data


def split(index, parts=2, tensors=2):
    keys = "split.no", "split.count", "split.tensors.count"
    return [number(*pair) for pair in zip(keys, (index, parts, tensors), strict=True)]


def test_unusual_but_sound_files_are_read(tmp_path):
    data = np.arange(13, dtype="<f4").tobytes()
    tensors = (
        tensor("last", (), offset=48),
        tensor("empty", (0, 2)),
        tensor("x" * 99, (2, 1, 1, 1, 1)),
    )
    keys = [number("general.alignment", 24), *split(0, 0)]
    (path := tmp_path / "m").write_bytes(
        model(*tensors, keys=keys, data=data, version=2, alignment=24)
    )
    loaded = {name: x.tolist() for name, x in frit.load(path).items()}
    assert loaded == {"last": 12, "empty": [[], []], "x" * 99: [[[[[0, 1]]]]]}


def test_later_parts_may_have_the_usual_alignment(tmp_path):
    keys = [number("general.alignment", 256), *split(0, tensors=1)]
    (first := tmp_path / "m-00001-of-00002.gguf").write_bytes(model(keys=keys, data=b""))
    second = model(tensor(), keys=split(1, tensors=1), data=struct.pack("<f", 5).ljust(32, b"\0"))
    (tmp_path / "m-00002-of-00002.gguf").write_bytes(second)
    assert frit.load(first)["x"].tolist() == [5]


def test_a_count_that_looks_like_json_does_not_make_it_safetensors(tmp_path):
    frit.save(tmp_path / "m.gguf", {str(i): i for i in range(ord("{"))})
    assert frit.load(tmp_path / "m.gguf")["122"].item() == 122


LIST = text("k") + struct.pack("<I", 9)
BAD_FILES = {
    "version 1,": model(version=1),
    "version 4,": model(version=4),
    "big-endian": model(version=3 << 24),
    "claims 1000001 tensors; the limit": b"GGUF" + struct.pack("<IQQ", 3, 1_000_001, 0),
    "entries of metadata; the limit": b"GGUF" + struct.pack("<IQQ", 3, 0, 1 << 63),
    "'k': GGUF has no type number 13": model(keys=[text("k") + struct.pack("<I", 13)]),
    "'k': the file is truncated": model(keys=[LIST + struct.pack("<IQ", 10, 1 << 61)]),
    "'s': the file is truncated": model(keys=[text("s") + struct.pack("<IQ", 8, 2**64 - 1)]),
    "'k': its lists are nested": model(keys=[LIST + struct.pack("<IQ", 9, 1) * 100_000]),
    "the key 'k' twice": model(keys=[number("k", 1)] * 2),
    "general.alignment must be from 1": model(keys=[number("general.alignment", 0)]),
    "must be an integer": model(keys=[text("general.alignment") + struct.pack("<If", 6, 32)]),
    "'x': frit lacks its format, iq2_xxs": model(tensor(code=16)),
    "'x': frit lacks its format, number 999": model(tensor(code=999)),
    "'x': it claims 65 axes": model(tensor(extents=[1] * 65)),
    "'x': it claims an extent": model(tensor(extents=[0, 1 << 63])),
    "'x': the header claims shape": model(tensor(extents=[1 << 32] * 2)),
    "'x': the rows of its shape (32, 16) are not whole blocks": model(tensor("x", (16, 32), 8)),
    "'x': the rows of its shape ()": model(tensor("x", (), 8)),
    "'x' has the offset 4": model(tensor(offset=4)),
    "truncated: tensor 'x' takes 4 bytes": model(tensor(offset=2**64 - 32)),
    "truncated: tensor 'y'": model(
        tensor("x", [1 << 16]), tensor("y", [1 << 40], offset=1 << 18), data=bytes(1 << 18)
    ),
    "'y' overlaps tensor 'x'": model(tensor("y", offset=32), tensor("x", [9])),
    "two tensors named 'x'": model(tensor(), tensor(offset=32)),
    'part 2 of 2. Load the first, whose name ends in "-00001-of-00002.gguf"': model(keys=split(1)),
    "split.no is 2, but": model(keys=split(2)),
    'end its name in "-00001-of-00002.gguf"': model(keys=split(0)),
}


def assert_refused(path, cause, error=ValueError):
    frit.reset_peak_bytes()
    with pytest.raises(error, match=r"^load: ") as caught:
        frit.load(path)
    assert cause in str(caught.value)
    assert str(path) in str(caught.value)
    assert frit.stats().peak_bytes == frit.stats().bytes_in_use


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_before_anything_is_read(cause, tmp_path):
    (tmp_path / "bad").write_bytes(BAD_FILES[cause])
    assert_refused(tmp_path / "bad", cause)


def test_a_header_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "bad").open("wb") as file:
        file.write(model(keys=[LIST + struct.pack("<IQ", 0, 100_000_000)]))
        file.truncate(200_000_000)
    assert_refused(tmp_path / "bad", "'k': the header goes past its limit of 100000000 bytes")


BAD_SECOND_PARTS = {
    "00002.gguf': it is not a GGUF file": b"<html>",
    "are 0, 2 and 2, and should be 1, 2 and 2": model(tensor("y"), keys=split(0)),
    "are 1, 3 and 2": model(tensor("y"), keys=split(1, parts=3)),
    "are 1, 2 and 5": model(tensor("y"), keys=split(1, tensors=5)),
    "two tensors named 'x'": model(tensor(), keys=split(1)),
    "its parts have 1 tensors": model(keys=split(1)),
    "00002.gguf': the file is truncated: tensor 'y'": model(tensor("y"), keys=split(1), data=b""),
}


@pytest.mark.parametrize("cause", BAD_SECOND_PARTS)
def test_a_missing_or_bad_part_is_refused_before_anything_is_read(cause, tmp_path):
    (first := tmp_path / "m-00001-of-00002.gguf").write_bytes(model(tensor(), keys=split(0)))
    assert_refused(first, "part 'm-00002-of-00002.gguf': No such file", OSError)
    (tmp_path / "m-00002-of-00002.gguf").write_bytes(BAD_SECOND_PARTS[cause])
    assert_refused(first, cause)


def test_every_truncation_is_refused(tmp_path):
    frit.save(path := tmp_path / "m.gguf", {"x": frit.ones(8)}, metadata={"k": [["a"], [1]]})
    whole = path.read_bytes()
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        assert_refused(path, "truncated")


def test_what_it_cannot_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = frit.ones(1)
    for tensors, options, error, message in [
        ({"b": x > 0}, {}, TypeError, "'b': GGUF has no bool"),
        ({"x": x, "u": np.ones(1, "u1")}, {"shard_bytes": 1}, TypeError, "'u': GGUF has no uint8"),
        ({"n" * 64: x}, {}, ValueError, "64 bytes; the limit is 63"),
        ({"x": frit.ones((1,) * 5)}, {}, ValueError, "5 axes; the limit is 4"),
        ({"x": x}, {"compress": True}, ValueError, "cannot be compressed"),
        ({"x": x}, {"metadata": {"split.count": 1}}, ValueError, "'split.count' itself"),
        ({"x": x}, {"metadata": {"general.alignment": -8}}, ValueError, "not -8"),
        (dict.fromkeys(map(str, range(65536)), x), {"shard_bytes": 1}, ValueError, "65536 parts"),
    ]:
        with pytest.raises(error, match=message):
            frit.save("m.gguf", tensors, **options)
    assert list(Path().iterdir()) == []


def test_a_full_disk_leaves_the_old_parts_whole(tmp_path):
    frit.save(tmp_path / "m.gguf", {"a": 1, "b": 2}, shard_bytes=1)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    program = f"""import frit, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
frit.save({str(tmp_path / "m.gguf")!r}, dict(a=3, b=[4] * 4096), shard_bytes=1)"""
    assert (
        "'m-00002-of-00002.gguf': File too large"
        in run_program(sys.executable, "-c", program).stderr
    )
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_mapped_parts_may_be_saved_over(tmp_path):
    frit.save(tmp_path / "m.gguf", {"a": 1, "b": 2}, shard_bytes=1)
    (first := tmp_path / "m-00001-of-00002.gguf").chmod(0o640)
    old = frit.load(first, mmap=True)
    frit.save(tmp_path / "m.gguf", {"a": old["b"], "b": old["a"]}, shard_bytes=1)
    assert [x.item() for each in (old, frit.load(first)) for x in each.values()] == [1, 2, 2, 1]
    assert (first.stat().st_mode & 0o777, len(list(tmp_path.iterdir()))) == (0o640, 2)


@pytest.mark.parametrize(
    ("name", "shard_bytes"), [("m.safetensors", None), ("m.safetensors.index.json", 1000)]
)
def test_quantised_entries_stay_so_in_safetensors(name, shard_bytes, tmp_path):
    numpy_files = pytest.importorskip("safetensors.numpy")
    entries = every_type()
    frit.save(tmp_path / name, as_frit(entries), metadata={"k": "v"}, shard_bytes=shard_bytes)
    assert_loaded(frit.load(tmp_path / name), entries)
    assert frit.load_metadata(tmp_path / name) == {"k": "v"}
    found = {}
    for path in tmp_path.glob("*.safetensors"):
        found |= numpy_files.load_file(path)
    assert {key: x.tobytes() for key, x in found.items()} == {
        key: x.tobytes() for key, (_, x) in entries.items()
    }


def test_a_quantised_format_is_never_lost_or_made_up(tmp_path):
    numpy_files = pytest.importorskip("safetensors.numpy")
    with pytest.raises(TypeError, match="'q': npz has no quantised"):
        frit.save(tmp_path / "m.npz", {"q": frit.quantize(frit.ones((1, 32)), "q8_0")})
    path = tmp_path / "m.safetensors"
    with pytest.raises(ValueError, match="itself"):
        frit.save(path, {}, metadata={"frit.quantized": "{}"})
    for x, formats in [
        (np.ones(34, "f4"), '{"q": "q8_0"}'),
        (np.ones(33, "u1"), '{"q": "q8_0"}'),
        (np.ones(34, "u1"), '{"q": "q9_0"}'),
        (np.ones(34, "u1"), '{"q": 8}'),
    ]:
        numpy_files.save_file({"q": x}, path, {"frit.quantized": formats})
        with pytest.raises(ValueError, match=r"'q'|'frit.quantized'"):
            frit.load(path)
