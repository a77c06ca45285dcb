"""The example of a Gaussian process, run as users run it."""

import re

import numpy as np
import pytest

from support.programs import complaint, output


def test_it_finds_the_optimum_that_scikit_learn_does_and_plots_it(tmp_path):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    generator = np.random.default_rng(1)
    x = generator.uniform(0, 10, 60)
    y = 5 + np.sin(x) + 0.1 * generator.standard_normal(60)
    np.savetxt(tmp_path / "points.csv", np.stack([x, y], axis=1), delimiter=",")
    text = output("gaussian_process.py", tmp_path / "points.csv", "--out", tmp_path / "fit.png")
    peer = GaussianProcessRegressor(1.0 * RBF() + WhiteKernel(0.1)).fit(x[:, None], y - y.mean())
    signal, length, noise = np.exp(peer.kernel_.theta)
    expected = [length, signal**0.5, noise**0.5, peer.log_marginal_likelihood_value_]
    found = re.findall(r"(?:length|signal|noise|likelihood) ([-\d.]+)", text)
    assert [float(each) for each in found] == pytest.approx(expected, 1e-3)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_it_explains_a_file_that_holds_no_points(tmp_path):
    (tmp_path / "points.csv").write_text('x1;y\n"1";"2"\n\n3;4,5\n')
    assert re.search("line 4 .* not two", complaint("gaussian_process.py", tmp_path / "points.csv"))
