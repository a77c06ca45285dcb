"""Jobs under mpirun. The assertions that the ranks make are in ranks.py."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import frit
from support import assert_close, gpus, run_program

pytestmark = pytest.mark.skipif(shutil.which("mpirun") is None, reason="Open MPI is not installed")


def launch(ranks, *arguments, **variables):
    script = Path(__file__).with_name("ranks.py")
    return run_program(sys.executable, script, *arguments, ranks=ranks, **variables)


def succeed(ranks, *arguments, **variables):
    process = launch(ranks, *arguments, **variables)
    assert process.returncode == 0, process.stderr
    assert process.stdout.count(f"of {max(ranks, 1)} is done") == max(ranks, 1)
    return process.stdout


@pytest.mark.parametrize("ranks", [2, 3])
def test_collectives_their_gradients_and_their_errors(ranks):
    succeed(ranks, "all_is_well")


def test_two_ranks_train_as_one_process_on_the_joined_batch(tmp_path):
    alone, together = (tmp_path / f"{name}.safetensors" for name in ("alone", "together"))
    succeed(0, "train", alone)
    succeed(2, "train", together)
    expected = frit.load(alone)
    for name, value in frit.load(together).items():
        assert_close(value, expected[name])
    assert expected["unused"].tolist() == [1]


def test_a_sharded_run_resumes_on_any_number_of_ranks(tmp_path):
    for run, ranks in enumerate([2, 3, 0, 2], 1):
        assert f"{2 * run} steps" in succeed(ranks, "resume_sharded", tmp_path / "run.safetensors")


def test_a_message_outlives_its_sender():
    succeed(2, "awaits_a_rank_that_has_ended")


def test_two_ranks_in_separate_network_namespaces():
    apart = "unshare", "--map-root-user", "--net", "--mount"
    has_tools = shutil.which("unshare") and shutil.which("ip")
    if not has_tools or run_program(*apart, "ip", "link", "add", "type", "veth").returncode != 0:
        pytest.skip("this machine lets no process make a network of its own")
    folder = Path(__file__).parent
    command = sys.executable, folder / "ranks.py", "on_two_networks"
    process = run_program(*apart, folder / "two_hosts.sh", "launch", *command)
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("of 2 is done") == 2


@pytest.mark.parametrize(
    ("how", "text"),
    [
        ("returns", "rank 1 has ended"),
        ("fails", "rank 1 gives up"),
        ("killed", "signal 9"),
        ("stuck", "waited 5 s"),
    ],
)
def test_a_lost_rank_ends_the_job_with_an_error(how, text):
    process = launch(2, "one_dies", how, TIMEOUT="5" if how == "stuck" else "120")
    assert process.returncode != 0
    assert text in process.stdout + process.stderr


def test_cuda_tensors_go_through_nccl(tmp_path_factory):
    if not Path(os.getenv("FRIT_DRIVER_PATH", ""), "libnccl.so.2").exists():
        pytest.skip("it needs the emulated NCCL")
    succeed(2, "through_nccl", TMPDIR=str(tmp_path_factory.mktemp("nccl")))
    succeed(2, "on_one_gpu")


def test_other_gpus_go_through_the_host():
    if "opencl" not in [device.kind for device in gpus()]:
        pytest.skip("there is no OpenCL device")
    succeed(2, "collectives", "opencl")


@pytest.mark.parametrize(
    ("ranks", "variables"),
    [
        pytest.param(0, {"PMI_SIZE": "2"}, id="MPICH"),
        pytest.param(0, {"SLURM_STEP_NUM_TASKS": "2"}, id="srun"),
        pytest.param(0, {"PMIX_RANK": "1"}, id="PMIx"),
        pytest.param(0, {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}, id="torchrun"),
        pytest.param(0, {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}, id="torchrun, a rank a node"),
        pytest.param(1, {"WORLD_SIZE": "2"}, id="torchrun under mpirun"),
    ],
)
def test_another_launcher_is_refused(ranks, variables):
    process = launch(ranks, "collectives", **variables)
    assert "only those of Open MPI's mpirun" in process.stderr


@pytest.mark.parametrize("ranks", [0, 2])
def test_a_world_size_that_agrees_is_no_other_launcher(ranks):
    code = "import frit; assert frit.distributed.init().size == " + str(max(ranks, 1))
    process = run_program(sys.executable, "-c", code, ranks=ranks, WORLD_SIZE=str(max(ranks, 1)))
    assert process.returncode == 0, process.stderr
