"""Libraries written for the Array API standard, on frit's tensors and on NumPy's arrays."""

import importlib

import numpy as np
import pytest

import frit
from support import run_python

GENERATOR = np.random.default_rng(5)
X, Y = GENERATOR.normal(size=(40, 6)), GENERATOR.normal(size=(40, 6))
LABELS = (X[:, 0] > 0).astype(np.int64) + (X[:, 1] > 1)

# By module, which is `m`. Each is run with `x`, `y` and `labels` from either library.
USES = {
    "array_api_extra": [
        "m.at(x + 0, labels == 1).set(0.0)",
        "m.at(x, (slice(1, 3), ...)).add(1.0, copy=True)",
        "m.apply_where(x > 0, (x, y), lambda a, b: a * b, fill_value=-1.0)",
        "m.atleast_nd(x, ndim=4)",
        "m.cov(x.T)",
        "m.create_diagonal(x[0, :], offset=1)",
        "m.isclose(x, y, atol=0.5)",
        "m.kron(x[:2, :], y[:3, :2])",
        "m.nan_to_num(x)",
        "m.nunique(labels)",
        "m.one_hot(labels, 3, dtype=x.dtype)",
        "m.pad(x, 2)",
        "m.setdiff1d(labels, labels[:1])",
        "m.sinc(x)",
    ],
    "einops.array_api": [
        "m.rearrange(x, '(a b) c -> c b a', a=8)",
        "m.rearrange([x, y], 'n a b -> a (b n)')",
        "m.reduce(x, '(a b) c -> a c', 'max', b=5)",
        "m.repeat(x, 'a b -> b n a', n=2)",
        "m.unpack(*m.pack([x, y[:, 0]], 'a *'), 'a *')[1]",
    ],
    "scipy.special": ["m.logsumexp(x, axis=1)", "m.softmax(x, axis=0)", "m.erf(x)"],
    "scipy.stats": [
        "m.zscore(x, axis=1)",
        "m.skew(x)",
        "m.entropy(abs(x), abs(y))",
        "m.ttest_ind(x, y).pvalue",
        "m.describe(x).kurtosis",
    ],
    "scipy.integrate": [
        "m.trapezoid(x, axis=0)",
        "m.cumulative_simpson(x, dx=abs(y[:1, :]), axis=0)",
    ],
    "scipy.fft": [
        "m.fft(x + 1j * y, n=50, axis=0)",
        "m.ifftn(x + 1j * y, norm='ortho')",
        "m.irfft(m.rfft(x), n=7)",
        "m.rfft2(x)",
        "m.hfft(m.ihfft(x))",
        "m.fftshift(x, axes=0)",
    ],
    "scipy.cluster.vq": ["m.whiten(x)"],
    "sklearn.preprocessing": [
        "m.MinMaxScaler().fit_transform(x)",
        "m.StandardScaler().fit(x).transform(y)",
        "m.LabelEncoder().fit_transform(labels * 7)",
        "m.PolynomialFeatures(2).fit_transform(x)",
    ],
    "sklearn.decomposition": [
        "m.PCA(3, svd_solver='full').fit_transform(x)",
        "m.PCA(3, svd_solver='covariance_eigh', whiten=True).fit(x).score_samples(y)",
        "m.PCA(2, svd_solver='randomized', power_iteration_normalizer='QR', random_state=0)"
        ".fit(x).components_",
    ],
    "sklearn.linear_model": ["m.Ridge(solver='svd').fit(x, y[:, 0]).predict(y)"],
    "sklearn.discriminant_analysis": [
        "m.LinearDiscriminantAnalysis().fit(x, labels).predict_proba(y)"
    ],
    "sklearn.mixture": [
        f"m.GaussianMixture(2, {options}, init_params='random', random_state=0)"
        ".fit(x).score_samples(y)"
        # With full covariances it adds reg_covar through a view, which the manual says is lost.
        for options in ("reg_covar=0", "covariance_type='tied'", "covariance_type='diag'")
    ],
    "sklearn.metrics": [
        "m.r2_score(x, y, multioutput='raw_values')",
        "m.mean_squared_error(x, y, multioutput='raw_values')",
        "m.pairwise.rbf_kernel(x, y)",
        "m.pairwise.cosine_similarity(x, y)",
        "m.f1_score(labels, labels[::-1], average=None)",
    ],
}


def check(package):
    modules = {name: importlib.import_module(name) for name in USES if name.startswith(package)}
    if package == "sklearn":
        importlib.import_module(package).set_config(array_api_dispatch=True)
    for name, module in modules.items():
        for use in USES[name]:
            found, expected = (
                eval(
                    use,
                    {
                        "m": module,
                        "x": xp.asarray(X),
                        "y": xp.asarray(Y),
                        "labels": xp.asarray(LABELS),
                    },
                )
                for xp in (frit, np)
            )
            assert isinstance(found, frit.Tensor), use
            np.testing.assert_allclose(
                np.asarray(found), expected, 1e-10, 1e-12, err_msg=use, strict=True
            )
    return len(modules)


@pytest.mark.parametrize("package", ["array_api_extra", "einops", "scipy", "sklearn"])
def test_it_gives_tensors_with_the_values_that_it_gives_numpy(package):
    pytest.importorskip(package)
    # SciPy reads its setting when it is first imported.
    code = f"from ops.exchange import test_clients; print(test_clients.check({package!r}) > 0)"
    assert run_python(code, SCIPY_ARRAY_API="1", FRIT_TEST_DEVICES="cpu") == "True\n"
