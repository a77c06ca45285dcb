"""Every device gives the bits of the CPU's interpreter. The cases are in conformance/."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

import frit
from conformance.case import Batch, Case, Run, differing, dtypes_on, mismatches
from conformance.catalogue import BRIEF, choose
from conformance.matmuls import FORMS
from conformance.worker import Worker
from support import FULL, gpus, oracle, run_python, to_numpy

GPUS = gpus()


def cases_for(device: frit.Device) -> list[Case]:
    """Further devices of a kind run the same source, so a few cases do for them."""
    if device == next(other for other in GPUS if other.kind == device.kind):
        return choose(device, whole=FULL)
    return [case for case in choose(device, whole=False) if case.essential][::3]


@pytest.fixture(scope="module")
def worker() -> Iterator[Worker]:
    with contextlib.closing(Worker()) as started:
        yield started


@pytest.mark.parametrize(
    ("device", "case"), [(str(d), case.name) for d in GPUS for case in cases_for(d)]
)
def test_bits_are_the_interpreters(worker: Worker, device: str, case: str) -> None:
    problems = worker.run(device, case)
    assert not problems, "\n".join(problems)


def library_matmuls() -> Iterator[tuple[str, str, str]]:
    for device in GPUS:
        for form in FORMS if FULL else ("matrix", "transposed-right", "broadcast"):
            yield str(device), "float32", form
        others = ("float16", "bfloat16", "float64", "complex64", "complex128") if FULL else ()
        yield from ((str(device), each, "matrix") for each in others if each in dtypes_on(device))


@pytest.mark.parametrize(("device", "dtype", "form"), list(library_matmuls()))
def test_matmul_with_libraries_is_within_rounding(device: str, dtype: str, form: str) -> None:
    run = Run(frit.Device(device), (dtype,), np.random.default_rng(0))
    for matmul in FORMS[form]:
        arrays = matmul.arrays(run, dtype)
        actual = to_numpy(matmul.of(run, arrays))
        oracle.assert_as_expected(actual, oracle.expect("matmul", *arrays), str(matmul))


def test_the_comparison_sees_every_bit_but_a_nans() -> None:
    a = np.array([0.0, 1.0, np.nan, np.nan, 5e-324])
    b = np.array([-0.0, np.nextafter(1, 2), -np.nan, np.inf, 5e-324])
    assert differing(a, b).tolist() == [0, 1, 3]
    assert differing(np.array([1j, 0j]), np.array([1j, complex(0, -0.0)])).tolist() == [1]
    assert differing(np.array([1, 2], np.uint8).view(bool), np.ones(2, bool)).tolist() == [1]


@pytest.mark.parametrize("device", GPUS[:1], ids=str)
def test_a_wrong_result_is_reported(device: frit.Device) -> None:
    def program(run: Run) -> Iterator[Batch]:
        yield Batch({"differs": run.put(np.array([7, run.device == device]))})
        yield Batch({"strays": frit.zeros(2, device="cpu")})

    assert list(mismatches(Case("wrong", program), device)) == [
        "differs: wrong at 1 of 2 places\n  at 1: 1 != 0",
        "strays: is on cpu",
    ]


@pytest.fixture
def oclgrind(tmp_path: Path) -> dict[str, str]:
    """The settings under which Oclgrind's simulator is the only OpenCL device."""
    if all(device.kind != "opencl" for device in GPUS):
        pytest.skip("OpenCL is not being tested")
    program = shutil.which("oclgrind")
    assert program is not None, "Oclgrind is not installed"
    # The oclgrind command works by preloading, which a loader opened at run time gets past.
    driver = next(Path(program).resolve().parents[1].glob("lib*/**/liboclgrind-rt-icd.so"))
    (tmp_path / "oclgrind.icd").write_text(f"{driver}\n")
    settings = {
        "OCL_ICD_VENDORS": f"{tmp_path}/",
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_UNIFORM_WRITES": "1",
        "OCLGRIND_CHECK_API": "1",
        "OCLGRIND_MAX_ERRORS": "3",
        "OCLGRIND_LOG": str(tmp_path / "log"),
        "FRIT_CACHE_DIR": str(tmp_path / "cache"),
    }
    details = run_python("import frit; print(frit.info())", **settings).splitlines()
    assert any("opencl:0" in line and "Oclgrind" in line for line in details), details
    return settings


def simulate(case: str, settings: dict[str, str]) -> tuple[list[str], str]:
    """The mismatches, and Oclgrind's reports."""
    with contextlib.closing(Worker(**settings)) as worker:
        problems = worker.run("opencl:0", case)
    return problems, Path(settings["OCLGRIND_LOG"]).read_text()


@pytest.mark.parametrize("case", ["moves/float32", *(case.name for case in BRIEF)])
def test_oclgrind_finds_no_race_and_no_bad_access(case: str, oclgrind: dict[str, str]) -> None:
    assert simulate(case, oclgrind) == ([], "")


def test_oclgrind_finds_no_race_in_users_kernels(oclgrind: dict[str, str]) -> None:
    chosen = "opencl and (workgroup_reductions or narrow_dtypes or bad_index or bounds_of_lines)"
    names = ("test_kernels.py", "test_kernel_workgroups.py")
    arguments = [
        *(str(Path(__file__).parents[1] / "kernel" / name) for name in names),
        "-k",
        chosen,
        "-v",
    ]
    code = f"import pytest; raise SystemExit(pytest.main({arguments}))"
    assert " passed" in run_python(code, **oclgrind, FRIT_TEST_DEVICES="opencl:0")
    assert Path(oclgrind["OCLGRIND_LOG"]).read_text() == ""


def test_oclgrind_would_find_a_missing_barrier(oclgrind: dict[str, str]) -> None:
    without_barriers = oclgrind | {"OCLGRIND_BUILD_OPTIONS": "-Dbarrier=(void)"}
    assert "data race" in simulate("brief/matmul", without_barriers)[1]
