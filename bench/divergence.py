"""How far frit and llama.cpp stray from the float32 model, on the same quantised SmolLM2.

    divergence.py [FILE.gguf...]

By default, the files are those that llama.cpp has quantised for the benchmark.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gguf_files import gguf_file
from models import SMOLLM2
from programs import Array
from quantized_worker import InFrit
from report import align

TEXT, LENGTH = Path(__file__).parents[1] / "LICENSE", 1024
FORMATS = ("q8_0", "q4_0", "q4_k_m")


def in_frit(file: Path, tokens: list[int]) -> Any:
    runner = InFrit(str(file))
    model = runner.load(file)
    return model.logits(model(runner.frit.asarray([tokens])))[0]


def in_llama_cpp(file: Path, tokens: list[int], flash_attention: bool) -> Any:
    from llama_cpp import Llama

    model = Llama(
        str(file), n_ctx=LENGTH, logits_all=True, flash_attn=flash_attention, verbose=False
    )
    model.eval(tokens)
    return model.scores[: len(tokens)]


def log_shares(logits: Any) -> Array:
    from scipy.special import log_softmax

    return np.asarray(log_softmax(np.asarray(logits, np.float64), axis=-1))


def render_divergences(files: Sequence[Path] = ()) -> str:
    from tokenizers import Tokenizer

    tokens = Tokenizer.from_pretrained(SMOLLM2).encode(TEXT.read_text()).ids[:LENGTH]
    truth = log_shares(in_frit(gguf_file("smollm2/float32"), tokens))

    def divergence(logits: Any) -> float:
        return float((np.exp(truth) * (truth - log_shares(logits))).sum(-1).mean())

    rows = [["KL divergence from float32", "llama.cpp", "frit", "frit / llama.cpp"]]
    for file in files or [gguf_file(f"smollm2/{kind}") for kind in FORMATS]:
        peer = min(divergence(in_llama_cpp(file, tokens, flash)) for flash in (False, True))
        own = divergence(in_frit(file, tokens))
        rows.append([file.stem, f"{peer:.5f}", f"{own:.5f}", f"{own / peer:.2f}"])
    return "\n".join(align(rows))


if __name__ == "__main__":
    print(render_divergences([Path(each) for each in sys.argv[1:]]))
