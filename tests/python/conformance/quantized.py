"""Quantised weights, at sizes around the kernels' tiles."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import frit
from conformance.case import Batch, Case, Run
from frit import nn
from support.quantized import BLOCKS, FORMATS, random_bytes


def _uses(name: str, run: Run) -> Iterator[Batch]:
    q = frit.QuantizedTensor(run.put(random_bytes(run.random, name, 37, 512)), name)
    x = run.put(run.random.normal(size=(7, 512)).astype(np.float32))
    yield Batch({f"linear of {rows}": nn.linear(x[:rows], q) for rows in (1, 2, 7)})
    yield Batch({"values": frit.dequantize(q)})
    yield from _more_tiles(name, run)
    yield Batch({"rounded": frit.quantize(x, name).bytes})


def _more_tiles(name: str, run: Run) -> Iterator[Batch]:
    """A GPU's partial tiles along all three axes, and a weight at an odd address."""
    columns = 2304 if BLOCKS[name][0] > 32 else 2080
    data = random_bytes(run.random, name, 67, columns)
    shifted = frit.reshape(run.put(np.append(np.uint8(0), data))[1:], data.shape)
    x = run.put(run.random.normal(size=(66, columns)).astype(np.float32))
    for place, stored in {"even": run.put(data), "odd": shifted}.items():
        q = frit.QuantizedTensor(stored, name)
        yield Batch({f"{rows} long rows, {place}": nn.linear(x[:rows], q) for rows in (2, 66)})


def _decoder(run: Run) -> Iterator[Batch]:
    """A language model's logits, for a prompt and then for one more token."""

    def weight(name: str, rows: int, columns: int = 256) -> frit.QuantizedTensor:
        values = run.random.normal(0, columns**-0.5, (rows, columns)).astype(np.float32)
        return frit.quantize(run.put(values), name)

    table, mixer, down = weight("q6_k", 50), weight("q4_k", 768), weight("q4_0", 256, 96)
    gate, up = weight("q5_0", 96), weight("q8_0", 96)
    cache, rotary = nn.KVCache(), nn.RotaryEmbedding(64)
    for tokens in ([3, 1, 4, 1, 5], [9]):
        x = nn.embedding(run.put(np.array(tokens)), table)
        mixed = frit.reshape(nn.linear(nn.rms_norm(x, 256), mixer), (-1, 3, 4, 64))
        query, key, value = frit.permute_dims(mixed, (1, 2, 0, 3))
        query, key = rotary(query, cache.length), rotary(key, cache.length)
        attended = nn.scaled_dot_product_attention(query, key, value, is_causal=True, cache=cache)
        x = x + frit.reshape(frit.moveaxis(attended, 0, 1), x.shape)
        x = x + nn.linear(frit.silu(nn.linear(x, gate)) * nn.linear(x, up), down)
        yield Batch({f"logits of {tokens}": nn.linear(nn.rms_norm(x, 256), table)})


def quantized_cases() -> Iterator[Case]:
    for name in FORMATS:
        yield Case(f"quantized/{name}", partial(_uses, name))
    yield Case("quantized/decoder", _decoder, essential=True)


def brief_cases() -> Iterator[Case]:
    """A partial tile of rows on little data, for a simulator."""

    def program(run: Run) -> Iterator[Batch]:
        q = frit.QuantizedTensor(run.put(random_bytes(run.random, "q4_k", 3, 256)), "q4_k")
        x = run.put(run.random.normal(size=(64, 256)).astype(np.float32))
        yield Batch(
            {"row": nn.linear(x[0], q), "tile": nn.linear(x, q), "values": frit.dequantize(q)}
        )

    yield Case("brief/quantized", program)
