"""Quantised weights for tests."""

import numpy as np

from support import Array

# Each format's elements and bytes in a block, and where its float16 numbers lie.
BLOCKS = {
    "q4_0": (32, 18, [0]),
    "q4_1": (32, 20, [0, 2]),
    "q5_0": (32, 22, [0]),
    "q5_1": (32, 24, [0, 2]),
    "q8_0": (32, 34, [0]),
    "q2_k": (256, 84, [80, 82]),
    "q3_k": (256, 110, [108]),
    "q4_k": (256, 144, [0, 2]),
    "q5_k": (256, 176, [0, 2]),
    "q6_k": (256, 210, [208]),
    "iq4_nl": (32, 18, [0]),
    "mxfp4": (32, 17, []),
}
FORMATS = list(BLOCKS)


def random_bytes(random: np.random.Generator, name: str, rows: int, columns: int) -> Array:
    """Any bits at all, but for scales of a moderate size."""
    size, length, halves = BLOCKS[name]
    blocks = random.integers(0, 256, (rows, columns // size, length), np.uint8)
    for byte in halves:
        scales = random.normal(0, 0.01, (*blocks.shape[:2], 1)).astype(np.float16)
        blocks[..., byte : byte + 2] = scales.view(np.uint8)
    if not halves:
        blocks[..., 0] = random.integers(118, 126, blocks.shape[:2])
    return blocks.reshape(rows, -1)


def gguf_values(data: Array, name: str) -> Array:
    import pytest  # Other processors replay the cases without it.

    gguf = pytest.importorskip("gguf")
    return gguf.dequantize(data, gguf.GGMLQuantizationType[name.upper()])
