"""Another library's spelling raises an error that gives frit's, and that one does the same."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import frit
from frit._spelling_table import TABLE
from support import read, run_python

ROOT = Path(__file__).parents[3]
NAMES = [(library, *row[:2]) for library in ("NumPy", "PyTorch") for row in TABLE[library]]
# frit's spelling of these runs, but has no value to compare.
INCOMPARABLE = re.compile(
    r"ndarray|^dtype|errstate|bool_|intp|double$|half$|float$|long$|promote|savez|default_rng|RandomState|seed"
    r"|Generator|device\(|cuda|_dtype|_grad|backward|inference|compile|nn.utils|DataL|optim|model"
    r"|trapz|NaN|int_|^amp|ParameterList"
)
RANDOM = re.compile("rand|multinomial|normal|uniform")


class Library(dict):
    """The variables of the table's rows, and then the library's names, without a prefix."""

    def __init__(self, xp, folder):
        generator = np.random.default_rng(0)
        arrays = {name: generator.uniform(0.1, 0.9, (3, 4)) for name in "xy"}
        arrays |= {"a": generator.random((4, 4)) + 4 * np.eye(4), "i": np.array([2, 0, 3, 1])}
        arrays |= {"v": np.array([0.2, 0.4, 0.5, 0.7]), "w": generator.random(4)}
        arrays |= {"z": arrays["x"] - 1j * arrays["y"], "mask": arrays["x"] < 0.5}
        super().__init__({name: xp.asarray(each) for name, each in arrays.items()})
        self.update(n=5, array=np.ones(2), path=folder / "x.npz", f=lambda x: (x * x).sum())
        self.xp = xp
        if xp is not np:
            leaf = frit.track(self["w"]) if xp is frit else self["w"].clone().requires_grad_()
            self.update(leaf=leaf, loss=(leaf * leaf).sum())
        if xp is torch:
            (leaf * leaf).sum().backward()
        if xp is frit:
            model = frit.nn.Linear(2, 2)
            self.update(model=model, optimizer=frit.optim.SGD(model.parameters(), 0.1))
            self["gradients"] = frit.backward(model(frit.ones(2)).sum())

    def __missing__(self, name):
        return getattr(self.xp, name)


def outcome(code, variables):
    """The code's value, or else what it has made of the matrices."""
    if isinstance(ast.parse(code).body[0], ast.Expr):
        value = eval(code, variables if type(variables) is dict else {}, variables)
        if value is not None:
            return value
    else:
        exec(code, {}, variables)
    return variables["a" if "(a" in code else "x"]


def as_array(value):
    if isinstance(value, tuple | list):
        return np.stack([as_array(each) for each in value])
    return read(value.detach().resolve_conj() if isinstance(value, torch.Tensor) else value)


def run_in_frit(code, folder):
    return outcome(code, {**Library(frit, folder), "frit": frit, "numpy": np})


@pytest.mark.parametrize(("library", "theirs", "ours"), NAMES, ids=[each[1] for each in NAMES])
def test_their_name_fails_with_ours_which_does_the_same(library, theirs, ours, tmp_path):
    with pytest.raises((AttributeError, TypeError)) as raised:
        outcome(theirs, Library(frit, tmp_path))
    assert f"`{ours}`" in str(raised.value)
    if '"cuda")' in ours:
        ours = ours.replace("cuda", "cpu")
    if "optimizer.step" in ours:
        ours = ours.replace("loss", "model(frit.ones(2)).sum()")
    actual = run_in_frit(ours, tmp_path)
    if INCOMPARABLE.search(theirs):
        return
    expected = as_array(outcome(theirs, Library(np if library == "NumPy" else torch, tmp_path)))
    actual = as_array(actual)
    assert actual.shape == expected.shape
    if "partition" in theirs:
        actual, expected = actual[:, 2], expected[:, 2]
    if not RANDOM.search(theirs):
        assert np.array_equal(actual, expected) or np.allclose(actual, expected, 1e-6, 1e-7)


def functions_with(keyword):
    members = [
        each for x in (frit, frit.linalg, frit.random, frit.Tensor) for each in vars(x).values()
    ]
    compiled = [each for each in members if type(each).__module__ == "nanobind"]
    return [each for each in compiled if re.search(rf"\b{keyword}: ", each.__doc__ or "")]


@pytest.mark.parametrize(("theirs", "ours"), [row[:2] for row in TABLE["keywords"]])
def test_their_keyword_fails_with_ours(theirs, ours, tmp_path):
    if ours.endswith("="):
        function = next(
            f for f in functions_with(ours[:-1]) if f not in functions_with(theirs[:-1])
        )
    else:
        function = frit.mean
        run_in_frit(ours, tmp_path)
    with pytest.raises(frit.errors.TypeError, match=re.escape(f"`{ours}`")):
        function(frit.ones(2), **{theirs[:-1]: 0})


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("x.sum(dim=1, keepdim=True)", "`axis=`.*`keepdims=`"),
        ("frit.softmax(x, dim=1)", "`axis=`"),
        ("x.exp()", r"`frit.exp\(x, ...\)`"),
        ("x.arctan2(x)", "frit.atan2"),
        ("x.add_(1)", "frit.add.*in place"),
        ("x.clamp_(0, 1)", "x.clip.*in place"),
        ("x.squeeze_()", r"x = x.squeeze.*in place"),
        ("frit.unsqueeze(x, 0)", "frit.expand_dims"),
        ("x.det()", "frit.linalg.det"),
        ("frit.linalg.dot(x, x)", "`frit.dot`"),
        ("frit.linalg.norm(x, dim=1)", "`axis=`"),
        ("frit.fft.fftn(x, dim=(0, 1))", "`axes=`"),
        ("frit.fft.hanning(4)", "frit.fft.hann_window"),
        ("frit.stft(x, 2)", "`frit.fft.stft`"),
        ("frit.zeros(2, 3)", "one tuple"),
        ("frit.ravel(x)", r"`x.ravel\(...\)`"),
        ("frit.nn.relu(x)", "`frit.relu`"),
        ("frit.dropout(x)", "`frit.nn.dropout`"),
        ("frit.nn.Parameter(x).view(-1)", "'Parameter'.*reshape"),
        ("frit.nn.Parameter(x).grad", "a parameter holds no gradient"),
        ("frit.random.Generator(0).normal(size=2)", "frit.random.normal.*generator="),
        ("frit.random.Generator(0).standard_normal(2)", "frit.random.normal.*generator="),
        ("x.nonsense", "^'Tensor' object has no attribute 'nonsense'$"),
        ("frit.random.nonsense", "^module 'frit.random' has no attribute 'nonsense'$"),
        ("frit.sum(x, nonsense=1)", "incompatible function arguments"),
    ],
)
def test_hints_reach_beyond_the_rows(code, hint):
    with pytest.raises((AttributeError, TypeError), match=hint):
        eval(code, {"frit": frit, "x": frit.ones((2, 2))})


def test_a_name_with_a_hint_is_still_absent():
    x, model = frit.ones(2), frit.nn.Linear(2, 2)
    for owner, name in [(x, "view"), (frit.Tensor, "view"), (frit, "cat"), (frit.nn, "utils")]:
        assert not hasattr(owner, name)
        assert name not in dir(owner)
    assert not hasattr(model, "cuda")
    model.half = p = frit.nn.Parameter(x)
    p.view = 1
    assert (model.half is p, p.view) == (True, 1)


def test_an_error_from_a_users_function_is_left_alone():
    with pytest.raises(TypeError, match=r"^unsupported operand"):
        frit.grad(lambda x: None + 1)(1.0)


def test_right_programs_never_load_the_table():
    program = """
import sys, frit
frit.random.normal((2, 2)).sum(axis=0).reshape(1, 2).tolist()
print([name for name in sys.modules if "spelling" in name])
"""
    assert run_python(program) == "[]\n"


def test_the_manual_shows_the_table():
    def cells(theirs, ours, remark=None):
        return f"| `{theirs}` | `{ours.replace('frit.', '')}`{f'. {remark}' if remark else ''} |"

    page = (ROOT / "docs/coming-from.md").read_text()
    for section, rows in TABLE.items():
        text = re.search(rf"^### {section}\n(.*?)(?=^#|\Z)", page, re.I | re.M | re.S)[1]
        shown = [line for line in text.splitlines() if line.startswith("| `")]
        assert shown == [cells(*row) for row in rows]
