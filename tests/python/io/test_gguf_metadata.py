"""The types of GGUF's metadata, as the gguf package sees them."""

import copy
import json
import pickle

import numpy as np
import pytest

import frit

gguf = pytest.importorskip("gguf")
Type = gguf.GGUFValueType

SCALARS = {
    Type.UINT8: 255,
    Type.INT8: -128,
    Type.UINT16: 65535,
    Type.INT16: 7,
    Type.UINT32: 2**32 - 1,
    Type.INT32: 7,
    Type.UINT64: 2**64 - 1,
    Type.INT64: 7,
    Type.FLOAT32: 0.25,
    Type.FLOAT64: 0.1,
    Type.BOOL: True,
    Type.STRING: "\0é 😀",
}


def write_by_package(path, entries):
    """The keys are in order, as frit writes them."""
    writer = gguf.GGUFWriter(path, "llama")
    for key in sorted(entries):
        writer.add_key_value(key, *entries[key])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize("carry", [dict, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_loaded_values_act_as_plain_ones_and_keep_their_types(carry, tmp_path):
    entries = {f"one.{kind.name}": (value, kind) for kind, value in SCALARS.items()}
    entries |= {f"list.{kind.name}": ([x] * 3, Type.ARRAY, kind) for kind, x in SCALARS.items()}
    entries["nested"] = [[1, 2], [["a"], [0.5]]], Type.ARRAY
    entries["tokens"] = [f"token {i}" for i in range(20_000)], Type.ARRAY
    entries["template"] = "x" * 100_000, Type.STRING
    entries["whole.rope.freq_base"] = 10, Type.UINT32
    write_by_package(theirs := tmp_path / "theirs.gguf", entries)
    loaded = carry(frit.load_metadata(theirs))
    plain = {key: entry[0] for key, entry in entries.items()} | {"general.architecture": "llama"}
    assert loaded == plain
    assert json.dumps(loaded, sort_keys=True) == json.dumps(plain, sort_keys=True)
    frit.save(tmp_path / "ours.gguf", {}, metadata=loaded)
    assert (tmp_path / "ours.gguf").read_bytes() == theirs.read_bytes()


def test_a_string_that_is_not_utf8_keeps_its_bytes(tmp_path):
    write_by_package(theirs := tmp_path / "a.gguf", {"tokens": ([b"a\xff"], Type.ARRAY)})
    loaded = frit.load_metadata(theirs)
    assert loaded["tokens"] == ["a\udcff"]
    frit.save(tmp_path / "b.gguf", {}, metadata=loaded)
    assert (tmp_path / "b.gguf").read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize(
    ("key", "value", "types", "expected"),
    [
        ("llama.block_count", 30, "UINT32", 30),
        ("k", -1, "INT32", -1),
        ("k", 2**32, "INT64", 2**32),
        ("k", 2**63, "UINT64", 2**63),
        ("k", 1e-5, "FLOAT32", float(np.float32(1e-5))),
        ("k", -np.inf, "FLOAT32", -np.inf),
        ("k", 1e300, "FLOAT64", 1e300),
        ("k", 1e-60, "FLOAT64", 1e-60),
        ("k", False, "BOOL", False),
        ("qwen2.rope.freq_base", 1_000_000, "FLOAT32", 1e6),
        ("tokenizer.ggml.scores", [0, -1], "ARRAY FLOAT32", [0, -1]),
        ("tokenizer.ggml.token_type", (1, 3), "ARRAY INT32", [1, 3]),
        ("tokenizer.ggml.token_type", [gguf.TokenType.CONTROL], "ARRAY INT32", [3]),
        ("k", [1, 2**31], "ARRAY INT64", [1, 2**31]),
        ("k", [1, 0.5], "ARRAY FLOAT32", [1, 0.5]),
        ("k", b"ab", "ARRAY UINT8", [97, 98]),
        ("k", np.int8(-3), "INT8", -3),
        ("k", np.float64(0.1), "FLOAT64", 0.1),
        ("k", np.float16(0.5), "FLOAT32", 0.5),
        ("k", np.True_, "BOOL", True),
        ("k", np.array([1, 2], ">u2"), "ARRAY UINT16", [1, 2]),
        ("k", list(np.array([1, 2], "i2")), "ARRAY INT16", [1, 2]),
        ("k", np.array(["a", "bc"]), "ARRAY STRING", ["a", "bc"]),
        ("k", frit.arange(2), "ARRAY INT64", [0, 1]),
    ],
)
def test_a_written_value_gets_the_expected_type(key, value, types, expected, tmp_path):
    frit.save(tmp_path / "m.gguf", {}, metadata={key: value})
    field = gguf.GGUFReader(tmp_path / "m.gguf").fields[key]
    assert (" ".join(each.name for each in field.types), field.contents()) == (types, expected)


def test_empty_and_nested_lists_keep_their_types(tmp_path):
    given = {"a": [], "b": np.zeros(0, "f8"), "c": np.ones((2, 1), "u1"), "d": [[], [[True]]]}
    frit.save(first := tmp_path / "a.gguf", {}, metadata=given)
    loaded = frit.load_metadata(first)
    assert loaded == {"a": [], "b": [], "c": [[1], [1]], "d": [[], [[True]]]}
    frit.save(tmp_path / "b.gguf", {}, metadata=loaded)
    assert (tmp_path / "b.gguf").read_bytes() == first.read_bytes()


def test_a_value_that_gguf_cannot_hold_is_named(tmp_path):
    frit.save(tmp_path / "m.gguf", {}, metadata={"k": b"a"})
    (too_wide := frit.load_metadata(tmp_path / "m.gguf")["k"]).append(256)
    endless = []
    endless.append(endless)
    for value, error, message in [
        (None, TypeError, "NoneType"),
        ({"a": 1}, TypeError, "dict"),
        (np.complex64(1), TypeError, "complex"),
        ([1, "a"], TypeError, "int and str"),
        ([1, True], TypeError, "bool and int"),
        ([1, [1]], TypeError, "int and list"),
        (2**64, ValueError, "64 bits"),
        ("\ud800", ValueError, "cannot hold"),
        (too_wide, ValueError, "list of uint8, which cannot hold 256"),
        (endless, ValueError, "nested too deeply"),
    ]:
        with pytest.raises(error, match=f"^save: the metadata's 'k' .*{message}"):
            frit.save(tmp_path / "m.gguf", {}, metadata={"k": value})
    assert frit.load_metadata(tmp_path / "m.gguf") == {"k": [97]}
