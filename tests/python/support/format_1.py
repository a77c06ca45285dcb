"""A small run, whose files in files/ were written by frit at commit f039306.

That build made them by running this file, which no later one may do: `python format_1.py`.
"""

import pickle
from pathlib import Path

import numpy as np

import frit
from frit import nn, optim

FILES = Path(__file__).parent / "files"
STEPS = 3


def make(order=("first", "norm", "second")):
    """The weights come from NumPy, so that they do not depend on frit's generator."""
    layers = {"first": nn.Linear(3, 3), "norm": nn.BatchNorm1d(3), "second": nn.Linear(3, 3)}
    generator, model = np.random.default_rng(0), nn.Module()
    for layer in layers.values():
        for each in layer.parameters():
            each.set(generator.standard_normal(each.shape))
    for name in order:
        setattr(model, name, layers[name])
    model.unused = nn.Parameter([1.0])
    return model, optim.AdamW(model.parameters(), 0.1, amsgrad=True)


def train(model, optimizer, steps):
    for _ in range(steps):
        x = frit.asarray(np.random.default_rng(optimizer.steps).standard_normal((5, 3), "float32"))
        y = model.second(model.norm(frit.tanh(model.first(x))))
        optimizer.step(frit.backward(nn.mse_loss(y, x)))


if __name__ == "__main__":
    run = make()
    train(*run, STEPS)
    run[1].param_groups[0]["lr"] = 0.05
    nn.save_checkpoint(FILES / "format_1.safetensors", *run)
    layers = nn.Sequential(nn.ReLU(), nn.Dropout(0.0), nn.GELU())
    (FILES / "format_1.pickle").write_bytes(pickle.dumps((*run, layers)))
