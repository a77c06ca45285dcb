"""Linear algebra on batches of matrices, which lie along the last two axes.

A matrix that a function cannot take is a `LinAlgError` when the result is evaluated.
"""

import functools as _functools
import typing as _typing

from frit import _core, _refuse
from frit._core import matmul as matmul
from frit._core import matrix_transpose as matrix_transpose
from frit._core import tensordot as tensordot
from frit._core import vecdot as vecdot
from frit._linalg import *  # noqa: F403
from frit.errors import LinAlgError as LinAlgError

globals()["__getattr__"] = _functools.partial(_refuse, __name__)


class EigResult(_typing.NamedTuple):
    """Complex eigenvalues, and an eigenvector of length 1 for each, as a column."""

    eigenvalues: _core.Tensor
    eigenvectors: _core.Tensor


class EighResult(_typing.NamedTuple):
    """Real eigenvalues in ascending order, and orthonormal eigenvectors as columns."""

    eigenvalues: _core.Tensor
    eigenvectors: _core.Tensor


class LstsqResult(_typing.NamedTuple):
    """The solution, each column's sum of squared errors, and the matrix's rank and values."""

    solution: _core.Tensor
    residuals: _core.Tensor
    rank: _core.Tensor
    singular_values: _core.Tensor


class LUFactorResult(_typing.NamedTuple):
    """U with L below its diagonal. In turn, row `i` was swapped with row `pivots[i]`."""

    lu: _core.Tensor
    pivots: _core.Tensor


class QRResult(_typing.NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: _core.Tensor
    R: _core.Tensor


class SlogdetResult(_typing.NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: _core.Tensor
    logabsdet: _core.Tensor


class SVDResult(_typing.NamedTuple):
    """The left vectors as columns, the values in descending order, and the right ones as rows."""

    U: _core.Tensor
    S: _core.Tensor
    Vh: _core.Tensor
