"""One GPU crashes, one hangs as it is opened, one is slow and one has ECC errors. One job names all
four, and the other GPUs finish every stage."""

import json
import signal

import pytest
from harness import CLASSIC, MPI, execute, fake, run
from judging import address, each
from slurm import needs_slurm, running_slurm

GPUS = 8
ALL = ",".join(map(str, range(GPUS)))
# Healthy workers must open their GPUs in this time, although 64 processes share the CPUs.
CHECK = ["check", "--skip", "host-memory", "-n", 3, "--timeout", 12]
HEALTHY = {"delays": each(GPUS, 0.01), "copy_rates": each(GPUS, 4e9)}
SEGV = signal.SIGSEGV.value
PLANTED = [
    {"fail": "queue_copy:1", "fail_by": SEGV, "culprit": 1},
    {"fail": "open:1", "fail_by": "hang", "culprit": 2},
    {"delays": each(GPUS, 0.01, _3=0.0112)},
    {"ecc": "0,2", "culprit": 4},
]
FOUND = [
    ("broken", address(1), "host-link", "h2d/pinned/copy"),
    ("hung", address(2), "inventory", "opening the GPU"),
    ("slow", address(3), "memory", "a kernel"),
    ("ecc", address(4), "health", "reading the GPU's health"),
]


def assert_four_faults(saved, hosts):
    document = json.loads(saved.read_text())
    steps = dict.fromkeys(CLASSIC, "a kernel")  # the slow GPU is equally slow in each
    found = [
        (f["host"], f["cause"], f["pci_address"], f["stage"], steps.get(f["step"], f["step"]))
        for f in document["run"]["faults"]
    ]
    assert sorted(found) == sorted((host, *fault) for host, fault in zip(hosts, FOUND, strict=True))
    gpus = [part["result"] for part in document["parts"] if part["kind"] == "gpu"]
    healthy = GPUS * len(set(hosts)) - len(FOUND)
    assert sorted(gpus) == ["failed"] * len(FOUND) + ["passed"] * healthy
    return {stage["name"] for stage in document["run"]["stages"] if stage["state"] == "done"}


def test_on_one_node_without_a_launcher(tmp_path):
    failures = {"fail": ",queue_copy:1,open:1", "fail_by": f",{SEGV},hang"}
    env = fake(**HEALTHY | failures | PLANTED[2] | PLANTED[3])
    arguments = [*CHECK[:-1], 3, "--size", "8KiB", "--output", tmp_path / "run.json"]
    assert run(*arguments, virtual_clock=True, env=env).code == 1
    host = json.loads((tmp_path / "run.json").read_text())["ranks"][0]["host"]
    assert "peer-links" in assert_four_faults(tmp_path / "run.json", 4 * [host])


@pytest.mark.each_launcher
def test_on_four_nodes(hosts, tmp_path):
    names = ["h1", "h2", "h3", "h4"]
    env_of = {name: fake(**planted) for name, planted in zip(names, PLANTED, strict=True)}
    arguments = [*CHECK, "--size", "8KiB", "--output", tmp_path / "run.json"]
    command = hosts.launch([GPUS] * 4, *arguments, virtual_clock=True, env_of=env_of)
    # MPICH would take these hosts for one node.
    nodes = {"MPIR_CVAR_NUM_CLIQUES": "4", "MPIR_CVAR_CLIQUES_BY_BLOCK": "1"}
    assert execute(command, env=fake(**HEALTHY) | nodes).code == 1
    assert {"network", "allreduce"} <= assert_four_faults(tmp_path / "run.json", names)


@needs_slurm
@pytest.mark.skipif(MPI != "openmpi", reason="MPICH is not reliable on these hosts' network")
def test_under_slurm(hosts, tmp_path):
    (tmp_path / "slurm").mkdir()
    with running_slurm(hosts, tmp_path / "slurm", gpus=GPUS) as slurm:
        slurm.reset()
        for number, planted in enumerate(PLANTED, 1):
            slurm.plant(f"n{number}", present=ALL, **HEALTHY | planted)
        srun = f"srun --mpi=pmix -N 4 --ntasks-per-node {GPUS} --gpus-per-node {GPUS}"
        words = " ".join(map(str, CHECK))
        assert slurm.shell(f"{srun} rankstream {words} --output {tmp_path}/run.json").code == 1
    done = assert_four_faults(tmp_path / "run.json", ["h1", "h2", "h3", "h4"])
    assert {"network", "allreduce"} <= done
