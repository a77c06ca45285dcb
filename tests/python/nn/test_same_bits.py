"""Whole models give the same bits by default, however they are batched or computed."""

import functools
import sys
from pathlib import Path

import numpy as np
import pytest

import frit
from frit import nn
from support import assert_same, gpus, normal, run_python

sys.path.append(str(Path(__file__).parents[3] / "examples" / "python"))

from llama import Llama
from resnet import ResNet

CONFIG = {
    "model_type": "llama",
    "tie_word_embeddings": True,
    "vocab_size": 101,
    "hidden_size": 288,
    "intermediate_size": 300,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e4,
}


@pytest.mark.parametrize("dtype", [frit.float32, frit.bfloat16])
def test_logits_do_not_depend_on_chunks_or_on_the_batch(dtype):
    frit.random.seed(0)
    model = Llama(CONFIG).to(dtype).requires_grad_(False)
    batch = frit.random.integers(0, 101, (3, 290))
    tokens = batch[1:2]
    whole = model.logits(model(tokens))
    assert_same(model.logits(model(batch))[1:2], whole)
    assert_same(model.logits(model(tokens[:, :77])), whole[:, :77])
    for step in (1, 5, 131):
        caches = [nn.KVCache() for _ in model.layers]
        chunks = [model.logits(model(tokens[:, i : i + step], caches)) for i in range(0, 290, step)]
        assert_same(frit.concat(chunks, axis=1), whole)


def test_an_images_logits_are_the_same_alone_and_in_a_batch():
    frit.random.seed(0)
    model = ResNet({"architecture": "resnet18", "num_classes": 10}).eval().requires_grad_(False)
    images = frit.asarray(normal(9, 3, 64, 64))
    together = np.asarray(model(images))
    assert len(np.unique(together)) == together.size
    for number in (0, 4, 8):
        assert_same(model(images[number : number + 1])[0], together[number])


@functools.cache
def checkpoints(**settings):
    code = "import runpy; runpy.run_module('conformance.training', run_name='__main__')"
    return run_python(code, **settings).split()


@pytest.mark.parametrize(
    "settings",
    [
        *({"OMP_NUM_THREADS": threads} for threads in "127"),
        *({"FRIT_CPU": unit} for unit in ("baseline", "avx2", "avx512")),
        *({"FRIT_DEVICE": str(gpu)} for gpu in gpus() if str(gpu).startswith("opencl")),
    ],
    ids=str,
)
def test_training_ends_in_the_same_checkpoint(settings):
    assert len(checkpoints()) == 2
    assert checkpoints(**settings) == checkpoints()
