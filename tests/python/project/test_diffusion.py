"""The diffusion example, whose samples are judged by their nearest real digits."""

import numpy as np
from PIL import Image

from support.programs import ROOT, complaint, output


def test_it_draws_the_digit_that_each_row_asks_for(tmp_path):
    output("diffusion.py", "--steps", 250, "--out", tmp_path / "digits.png")
    ink = 1 - np.asarray(Image.open(tmp_path / "digits.png"))[::6, ::6] / 255
    samples = ink.reshape(10, 10, 10, 10).swapaxes(1, 2)[..., 1:-1, 1:-1].reshape(100, 1, 64)
    real = np.load(ROOT / "examples/data/digits.npy")
    nearest = np.square(samples - real[:, :64] / 16).sum(-1).argmin(-1)
    assert np.mean(real[nearest, 64] == np.arange(100) // 10) > 0.8
    assert len(set(nearest)) > 50


def test_it_refuses_a_bad_path_before_it_trains(tmp_path):
    assert "does not exist" in complaint("diffusion.py", "--out", tmp_path / "absent/digits.png")
    assert "Use .png" in complaint("diffusion.py", "--out", tmp_path / "digits.txt")
