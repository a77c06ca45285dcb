"""Builds the plain C++ loops with the system's compiler, and calls them."""

import ctypes
import os
import subprocess
import tempfile
from ctypes import c_bool, c_float, c_int, c_int64, c_void_p
from pathlib import Path

import numpy as np

from kernel_cases import MOST_STEPS, RATE, SOFTENING, Kernels, staggered_like
from programs import Array

COMPILER = os.environ.get("CXX", "c++")
FLAGS = ("-O3", "-march=native", "-fopenmp")
VERSION = subprocess.check_output([COMPILER, "--version"], text=True).splitlines()[0]


def _build() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".cpp"), f"{folder}/kernels.so"
        subprocess.run([COMPILER, *FLAGS, "-shared", "-fPIC", source, "-o", built], check=True)
        return ctypes.CDLL(built)


LOOPS = _build()
LOOPS.mandelbrot.argtypes = [c_void_p, c_void_p, c_int64, c_int64, c_int, c_void_p]
LOOPS.heat.argtypes = [c_void_p, c_int64, c_int64, c_float, c_void_p]
LOOPS.copy.argtypes = [c_void_p, c_int64, c_void_p, c_bool]
LOOPS.n_body.argtypes = [c_void_p, c_void_p, c_int64, c_float, c_void_p]


def mandelbrot(re: Array, im: Array) -> Array:
    out = np.empty((len(im), len(re)), np.int32)
    LOOPS.mandelbrot(re.ctypes.data, im.ctypes.data, *out.shape, MOST_STEPS, out.ctypes.data)
    return out


def heat(u: Array) -> Array:
    out = staggered_like(u)
    LOOPS.heat(u.ctypes.data, *u.shape, RATE, out.ctypes.data)
    return out


def n_body(positions: Array, masses: Array) -> Array:
    out = np.empty_like(positions)
    LOOPS.n_body(positions.ctypes.data, masses.ctypes.data, len(masses), SOFTENING, out.ctypes.data)
    return out


KERNELS = Kernels(mandelbrot, heat, n_body)
