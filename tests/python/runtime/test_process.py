"""frit in a process that others have set up, and beside other processes."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import frit
from frit import kernel
from support import gpus, run_python

# It uses threads, the compiler and the engine.
WORK = """
import frit
def work(seed=0):
    x = frit.random.normal((300, 300), generator=frit.random.Generator(seed))
    thin = frit.astype(x[:1], frit.float64) @ frit.astype(x, frit.float64)
    image = frit.conv2d(x[None, None], x[None, None, :3, :3])
    frit.eval(thin, image)
    return float(frit.sum(frit.tanh(x * 0.5) + 1.25))
"""


def test_forked_workers_compute_after_their_parent_has():
    code = """
import multiprocessing
expected = [work(seed) for seed in range(4)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(work, range(4)).get(120) == expected
    assert pool.apply(frit.tanh, [frit.zeros(2)]).tolist() == [0, 0]
"""
    run_python(WORK + code, FRIT_JIT="always", OMP_NUM_THREADS="2", PYTHONWARNINGS="ignore")


def test_signal_handlers_the_locale_and_the_floating_point_mode_are_left_alone():
    code = """
import locale, re, sys
def state():
    signals = re.findall(r"Sig(?:Blk|Ign|Cgt):.*", open("/proc/self/status").read())
    tiny, one = sys.float_info.min, float(1)
    return signals, locale.setlocale(locale.LC_ALL), tiny / 2 * one, one + tiny, one - tiny
import threading
threading.Thread().start()  # The C library takes two signals for its first thread.
before = state()
"""
    check = "work()\nassert state() == before, (state(), before)"
    run_python(code + WORK + check, FRIT_JIT="always")


def test_flushing_subnormals_changes_no_result_and_stays_on():
    code = """
import numpy, torch, frit
x = frit.asarray(numpy.full(300_000, 1e-40, "float32"))
assert torch.set_flush_denormal(True)
doubled = numpy.asarray(x + x).view("uint32")
assert (doubled == 2 * numpy.asarray(x).view("uint32")).all() and doubled[0] > 0
assert float(torch.ones(()) * 1e-20 * 1e-20) == 0
"""
    run_python(code, OMP_NUM_THREADS="2")


def test_a_decimal_comma_changes_no_kernel_and_no_file(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE"], check=True)
    code = f"""
import locale, os, pathlib
locale.setlocale(locale.LC_ALL, os.environ["WANTED"])
assert locale.str(1.5) == ("1.5" if os.environ["WANTED"] == "C" else "1,5")
os.chdir({str(tmp_path)!r})
{WORK}
x = frit.linspace(0, 1234.5, 2000)
f = frit.elementwise(lambda v: frit.tanh(v * 0.0625) + 1234.5)
print(work(), x, repr(x), frit.explain(x * 2.5))
print([f.source(language, x) for language in ("ir", "cpu", "cuda", "opencl", "metal")])
print([f(x.to_device(device))[:3] for device in {[str(each) for each in gpus()[:1]]}])
for name in ("x.npy", "x.safetensors", "x.safetensors.index.json"):
    frit.save(name, x if name == "x.npy" else {{"x": x}})
    print(pathlib.Path(name).read_bytes().replace(b"+2", b""), frit.load(name))
with frit.profile() as profile:
    frit.eval(x + 1)
profile.save_trace("trace.json")
assert __import__("json").load(open("trace.json"))
"""
    plain, comma = (
        run_python(
            code,
            WANTED=name,
            LOCPATH=str(tmp_path),
            FRIT_JIT="always",
            FRIT_CACHE_DIR=str(tmp_path / f"cache-{name}"),
        )
        for name in ("C", "de_DE")
    )
    assert plain == comma
    assert sorted(x.name for x in (tmp_path / "cache-C").iterdir()) == sorted(
        x.name for x in (tmp_path / "cache-de_DE").iterdir()
    )


def compile_with(cache):
    """The result, and how many kernels were built."""
    code = WORK + "print(work(), frit.stats().native_compilations)"
    value, built = run_python(code, FRIT_JIT="always", FRIT_CACHE_DIR=str(cache)).split()
    return value, int(built)


@pytest.mark.skipif("llvm: found" not in frit.info(), reason="there is no compiler")
def test_the_disk_cache_survives_rivals_and_damage(tmp_path):
    with ThreadPoolExecutor() as pool:
        values, counts = zip(*pool.map(compile_with, [tmp_path] * 3), strict=True)
    assert len(set(values)) == 1
    assert max(counts) > 0
    assert compile_with(tmp_path) == (values[0], 0)
    entries = list(tmp_path.iterdir())
    for number, entry in enumerate(entries):
        content = bytearray(entry.read_bytes())
        content[-200] ^= 1
        entry.write_bytes([content, content[:-200], b""][number % 3])
    assert compile_with(tmp_path) == (values[0], len(entries))
    assert compile_with(tmp_path) == (values[0], 0)
    # Not even root can write there.
    assert compile_with(Path("/proc", str(os.getpid()))) == (values[0], len(entries))


HOSTILE = 'marker*/ "\\\n#error {0} %s'


@pytest.mark.parametrize("language", ["ir", "cpu", "cuda", "opencl", "metal"])
def test_users_names_never_become_source(language):
    def double(marker_in, marker_out, *, text):
        marker_out[kernel.global_index()] = 2 * marker_in[kernel.global_index()]

    x = frit.ones(3)
    whole = kernel.Kernel(double, name=HOSTILE)
    assert "marker" not in whole.source(language, x, outputs=x, text=HOSTILE)
    assert "marker" not in frit.elementwise(lambda v: v + 1, name=HOSTILE).source(language, x)


@pytest.mark.parametrize("device", gpus()[:1], ids=str)
def test_a_custom_ops_names_are_text_or_checked_identifiers(device):
    source = {device.kind: "out0[index] = 2 * in0[index];"}
    op = frit.CustomOp(HOSTILE, frit.zeros_like, **source)
    assert op(frit.ones(2, device=device)).tolist() == [2, 2]
    with pytest.raises(ValueError, match="cannot name a tensor"):
        frit.CustomOp("double", frit.zeros_like, names=[HOSTILE, "y"], **source)
