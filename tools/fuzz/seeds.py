"""Writes sound files for libFuzzer to start from: a folder for each reader, and one of shards.

Usage: python tools/fuzz/seeds.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import frit


def write_seeds(root: Path) -> None:
    for name in ("npy", "npz", "gguf", "safetensors", "index", "shards"):
        (root / name).mkdir(parents=True, exist_ok=True)
    arrays = {
        "matrix": np.arange(6, dtype="f4").reshape(2, 3),
        "turned": np.asfortranarray(np.ones((2, 3), ">i2")),
        "empty": np.zeros((0, 4), "c8"),
        "einzeln \N{GREEK SMALL LETTER PI}": np.array(True),
    }
    for number, array in enumerate(arrays.values()):
        with (root / f"npy/{number}").open("wb") as file:
            np.lib.format.write_array(file, array, version=(1 + number % 3, 0))
    tensors: dict[str, frit.Tensor | frit.QuantizedTensor] = {
        name: frit.asarray(x.astype(x.dtype.newbyteorder("="))) for name, x in arrays.items()
    }
    frit.save(root / "npz/stored.npz", tensors)
    frit.save(root / "npz/deflated.npz", tensors, compress=True)
    tensors["blocks"] = frit.quantize(frit.ones((2, 32)), "q4_0")
    frit.save(root / "safetensors/all.safetensors", tensors, metadata={"format": "pt"})
    index = root / "shards/model.safetensors.index.json"
    frit.save(index, tensors, shard_bytes=16)
    for encoding in ("utf-8", "utf-16"):
        (root / "index" / encoding).write_text(index.read_text("utf-8"), encoding)
    write_gguf_seeds(root, {name: tensors[name] for name in ("matrix", "turned", "blocks")})


def write_gguf_seeds(root: Path, tensors: dict[str, frit.Tensor | frit.QuantizedTensor]) -> None:
    metadata = {
        "general.alignment": 8,
        "tokens": ["a", "bc"],
        "lists": [[1.5], [[True], [-1]]],
        "count": np.uint64(3),
    }
    frit.save(root / "gguf/whole.gguf", tensors, metadata=metadata)
    frit.save(root / "shards/model.gguf", tensors, metadata=metadata, shard_bytes=36)
    (root / "shards/model-00001-of-00002.gguf").replace(root / "gguf/first.gguf")


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
