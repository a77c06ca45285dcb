"""Fits a small network with an installed frit and nothing else, on compiled kernels."""

import frit

frit.random.seed(1)
for dtype in (frit.float32, frit.float64):
    x = frit.random.normal((256, 8), dtype=dtype)
    y = frit.tanh(x @ frit.random.normal((8, 2), dtype=dtype))

    def loss(w, x=x, y=y):
        return frit.mean(frit.square(frit.tanh(x @ w) - y))

    w = frit.zeros((8, 2), dtype=dtype)
    for _ in range(500):
        w -= 2 * frit.grad(loss)(w)
        frit.eval(w)
    frit.save("weights.npz", {"w": w}, compress=True)
    assert loss(frit.load("weights.npz")["w"]).item() < 0.01

a = frit.random.normal((500, 500), dtype=frit.float64)
assert frit.max(abs(frit.linalg.solve(a, frit.sum(a, axis=1)) - 1)).item() < 1e-8
assert "LAPACK: found (openblas/" in frit.info(), "the package brings its own"

assert frit.stats().native_compilations > 0, frit.info()
print("trained on", frit.stats().native_compilations, "compiled kernels")
