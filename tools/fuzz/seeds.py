"""Writes sound files for libFuzzer to start from: a folder for each reader, and one of shards.

Usage: python tools/fuzz/seeds.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import frit


def write_seeds(root: Path) -> None:
    for name in ("npy", "npz", "safetensors", "index", "shards"):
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
    tensors = {
        name: frit.asarray(x.astype(x.dtype.newbyteorder("="))) for name, x in arrays.items()
    }
    frit.save(root / "npz/stored.npz", tensors)
    frit.save(root / "npz/deflated.npz", tensors, compress=True)
    frit.save(root / "safetensors/all.safetensors", tensors, metadata={"format": "pt"})
    index = root / "shards/model.safetensors.index.json"
    frit.save(index, tensors, shard_bytes=16)
    for encoding in ("utf-8", "utf-16"):
        (root / "index" / encoding).write_text(index.read_text("utf-8"), encoding)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
