"""The source for GPUs keeps clear of the known faults of their makers' compilers."""

import ctypes
import os
import re
import subprocess
from importlib.metadata import files

import numpy as np
import pytest

import frit
from frit import kernel
from support import FULL, dtype_named
from support.each_device import on_each_gpu

NVRTC = os.getenv("FRIT_TEST_NVRTC")
needs_nvrtc = pytest.mark.skipif(not NVRTC, reason="FRIT_TEST_NVRTC names no NVRTC")

NEGATIONS = {
    "-x": lambda x, y: -x,
    "0 - x": lambda x, y: 0 - x,
    "x * -1": lambda x, y: x * -1,
    "~x + 1": lambda x, y: ~x + 1,
    "y - (y + x)": lambda x, y: y - (y + x),
    "-((y + x) - y)": lambda x, y: -((y + x) - y),
    "through int64": lambda x, y: frit.astype(-frit.astype(x, frit.int64), x.dtype),
}
ABSOLUTES = {
    "abs(x)": lambda x, y: abs(x),
    "where(x < 0, -x, x)": lambda x, y: frit.where(x < 0, -x, x),
}


def assemble(f, dtype, folder):
    """The PTX, and the instructions for sm_90 that follow the first load, of `f(x, y, z)`."""

    @kernel.define(check_bounds=False)
    def body(given, out):
        out[0] = frit.astype(f(given[0], given[1], given[2]), frit.int32)

    given, out = frit.zeros(3, dtype=dtype_named(dtype)), frit.zeros(1, dtype=frit.int32)
    nvrtc, program = ctypes.CDLL(NVRTC), ctypes.c_void_p()
    source = body.source("cuda", given, outputs=out).encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None)
    options = (ctypes.c_char_p * 1)(b"--gpu-architecture=sm_90")
    assert nvrtc.nvrtcCompileProgram(program, 1, options) == 0

    def read(kind):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{kind}")(program, content)
        return content.raw

    ptx, cubin = read("PTX").decode(), folder / "kernel.cubin"
    cubin.write_bytes(read("CUBIN"))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    (tool,) = (each for each in files("nvidia-cuda-nvdisasm") if each.name == "nvdisasm")
    listing = subprocess.check_output([tool.locate(), "--print-code", cubin], text=True)
    return ptx, listing[listing.index("LDG") :]


@needs_nvrtc
@pytest.mark.parametrize("name", NEGATIONS)
@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_a_three_way_extreme_keeps_its_negation_on_sm_90(dtype, name, tmp_path):
    def negated_first(x, y, z):
        return frit.maximum(frit.maximum(NEGATIONS[name](x, y), y), z)

    def negated_second(x, y, z):
        return frit.minimum(z, frit.minimum(y, NEGATIONS[name](x, y)))

    for f in (negated_first, negated_second):
        ptx, instructions = assemble(f, dtype, tmp_path)
        assert not re.search(r"\bneg\.s", ptx)
        assert re.search(r"[-~]R\d|LOP3.*0x33|\bIMAD R\d+, R\d+, U?R\d", instructions), instructions


@needs_nvrtc
@pytest.mark.parametrize("name", NEGATIONS | ABSOLUTES)
def test_an_int16_is_cut_to_size_between_its_negation_and_a_widening_on_sm_90(name, tmp_path):
    f = (NEGATIONS | ABSOLUTES)[name]
    ptx, instructions = assemble(lambda x, y, z: f(x, y), "int16", tmp_path)
    assert not re.search(r"\b(neg|abs)\.s16", ptx)
    after_arithmetic = re.split(r"-R\d|IABS|VIADD|IADD3 R|IMAD R", instructions)[-1]
    assert re.search(r"PRMT .*0x9910", after_arithmetic), instructions  # It extends the sign.


@on_each_gpu
@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "uint16"])
def test_negations_wrap(gpu, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.min + 1, 0, 1, 7, limits.max], dtype)
    y = np.roll(x, 2)
    forms = [f for name, f in (NEGATIONS | ABSOLUTES).items() if name != "x * -1" or limits.min < 0]

    @frit.elementwise
    def widened(x, y):
        return [frit.astype(f(x, y), frit.int64) for f in forms]

    found = widened(frit.asarray(x, device=gpu), frit.asarray(y, device=gpu))
    frit.eval(found)
    expected = [(-x).tolist()] * (len(forms) - 2) + [abs(x).tolist()] * 2
    assert [each.tolist() for each in found] == expected


def test_opencl_never_leaves_a_narrowing_to_the_compiler():
    x = frit.ones(2, dtype=frit.float16)
    source = frit.elementwise(lambda a, b: a * b).source("opencl", x, x)
    narrowing = source[source.index("ushort to_float16(float value)") :].split("\n}")[0]
    assert re.findall(r"\w*\(?\bvalue\b", narrowing) == ["value", "as_uint(value"]
    assert "vstore_half" not in source


@on_each_gpu
def test_floats_narrow_to_the_nearest_even_float16(gpu):
    # Each sign, exponent and upper 13 bits of a fraction, which include the bit that a tie has.
    upper = np.arange(1 << 22, dtype="uint32") << 10
    # The emulated devices are slow, and their conversions are the host's.
    is_thorough = gpu.kind == "opencl"
    lowers = range(0, 1024, 31) if FULL and is_thorough else (0, 1, 1023)
    for lower in lowers:
        x = (upper[:: 1 if is_thorough else 1021] | lower).view("float32")
        found = np.asarray(frit.astype(frit.asarray(x, device=gpu), frit.float16))
        with np.errstate(all="ignore"):
            expected = x.astype("float16")
        assert np.array_equal(np.isnan(found), np.isnan(expected))
        is_number = ~np.isnan(expected)
        assert np.array_equal(found.view("uint16")[is_number], expected.view("uint16")[is_number])
