"""The manual's srun and sbatch lines, and the example jobs, under a real Slurm."""

import json
import re
import shlex
from pathlib import Path

import pytest
from harness import MPI, ROOT, Outcome
from slurm import CONTROLLER, GPUS, code_lines, needs_slurm, running_slurm, wait_for

pytestmark = needs_slurm
each_launcher = pytest.mark.each_launcher

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ACCEPTANCE = ROOT / "docs/acceptance.md"
PAGES.remove(ACCEPTANCE)  # It has tests of its own.
OWN_MPI, OTHER_MPI = ("pmix", "pmi2") if MPI == "openmpi" else ("pmi2", "pmix")
NODES = 2 if MPI == "openmpi" else 1  # MPICH is not reliable on these hosts' network
SRUN = f"srun --mpi={OWN_MPI}"
PER_NODE = f"--ntasks-per-node={GPUS} --gpus-per-node={GPUS}"
TRIAD = "--only Triad -n 3"


@pytest.fixture(scope="module")
def cluster(hosts, tmp_path_factory):
    quick = "SchedulerParameters=batch_sched_delay=0\n"
    with running_slurm(hosts, tmp_path_factory.mktemp("slurm"), quick) as started:
        yield started


@pytest.fixture
def slurm(cluster, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    cluster.reset()
    return cluster


def scaled_down(line):
    limits = {"-N|--nodes": NODES, "--ntasks-per-node|--gpus-per-node": GPUS}
    for options, most in limits.items():
        pattern = rf"({options})[ =](\d+)"
        line = re.sub(pattern, lambda m, most=most: f"{m[1]} {min(int(m[2]), most)}", line)
    return line


def submit(slurm, line, **env):
    """Runs an sbatch line to its end, and gives the job's exit code and output."""
    counts = "" if "check.sbatch" in line else PER_NODE
    line = line.replace("sbatch", f"sbatch --parsable --output=job.out {counts}", 1)
    job = slurm.shell(line, env=env).succeeded().out.strip()
    wait_for(lambda: slurm.shell("squeue --noheader").out == "")
    code = re.search(r" ExitCode=(\d+):0", slurm.shell(f"scontrol show job {job}").out)[1]
    return Outcome(int(code), Path("job.out").read_text(), "")


def launch_lines(page):
    lines = [line for line in code_lines(page) if re.match("(srun|sbatch) ", line)]
    return [line for line in lines if f"--mpi={OTHER_MPI} " not in line]


def saved(path):
    return json.loads(path.read_text())


@each_launcher
@pytest.mark.parametrize("page", filter(launch_lines, PAGES), ids=lambda page: page.name)
def test_the_lines_of_the_manual_run(slurm, page):
    for line in map(scaled_down, launch_lines(page)):
        outcome = submit(slurm, line) if line.startswith("sbatch") else slurm.shell(line)
        assert outcome.code == 0, f"{line}\n{outcome.out}{outcome.err}"
        assert "Fake GPU" in outcome.out, line


def follow(slurm, heading, host=CONTROLLER):
    """Runs the commands under a heading of the page on acceptance, on the nodes n2 to n4."""
    sections = ACCEPTANCE.read_text().split("\n## ")
    (section,) = (text for text in sections if text.startswith(heading))
    script = scaled_down("\n".join(re.findall(r"^    (.+)", section, re.M)))
    script = script.replace(f"-N {NODES} ", "-w n[2-4] ").replace("gpu[001-064]", "n[2-4]")
    return slurm.shell(script.replace("gpu017", "n3"), host)


SLOW_N3 = {"n3": "rankstream: slow: GPU 0000:a1:00.0 (Copy)"}


def test_accepting_a_cluster_in_one_job_drains_only_the_bad_node(slurm, tmp_path):
    slurm.plant("n3", delays="0.01,0.012")
    assert follow(slurm, "In one job").code == 4
    follow(slurm, "Drain").succeeded()
    assert slurm.drained() == SLOW_N3

    ranks = saved(tmp_path / "delivery.json")["ranks"]
    assert [rank["switch_path"] for rank in ranks] == 2 * ["core.leaf1"] + 4 * ["core.leaf2"]


def test_accepting_a_cluster_node_by_node_from_the_fault_to_its_repair(slurm):
    slurm.plant("n3", delays="0.01,0.012")
    assert follow(slurm, "With one file").code == 4
    follow(slurm, "Drain").succeeded()
    assert slurm.drained() == SLOW_N3

    assert follow(slurm, "Confirm", "h3").code == 4
    slurm.plant("n3")
    follow(slurm, "Confirm", "h3").succeeded()


def test_accepting_a_cluster_node_by_node_finds_a_slow_node_and_one_without_a_file(slurm):
    slurm.plant("n2", delays="0.014,0.014")
    (slurm.directory / "h4.settings").write_text("exit 127\n")
    assert follow(slurm, "With one file").code == 1
    follow(slurm, "Drain").succeeded()
    assert slurm.drained()["n4"].startswith("rankstream: missing") and "n3" not in slurm.drained()


@each_launcher
def test_plain_srun_is_told_what_to_add(slurm):
    outcome = slurm.shell(f"srun -N 1 {PER_NODE} rankstream check")
    (advice,) = outcome.lines_from_program()
    assert outcome.code != 0 and f"--mpi={OWN_MPI}" in advice


@each_launcher
def test_a_single_task_needs_no_mpi_option(slurm):
    outcome = slurm.shell(f"srun -n 1 --gpus-per-node 1 rankstream {TRIAD}").succeeded()
    assert "Verdict: valid" in outcome.out and "--mpi" not in outcome.err


@each_launcher
@pytest.mark.parametrize("gpus", ["--gpus-per-task 1", f"--gpus-per-node {GPUS}"])
@pytest.mark.parametrize("srun", ["srun", SRUN])
def test_independent_tasks_take_their_own_gpus(slurm, tmp_path, srun, gpus):
    command = f"rankstream {TRIAD} --independent --output run.json"
    slurm.shell(f"{srun} -N 1 --ntasks-per-node 2 {gpus} {command}").succeeded()
    taken = [saved(tmp_path / f"run.{task}.json")["ranks"][0]["pci_address"] for task in (0, 1)]
    assert taken == ["0000:a0:00.0", "0000:a1:00.0"]


def test_the_check_job_lists_a_node_that_fell_behind_and_drains_nothing(slurm, tmp_path):
    job = "sbatch --nodes=2 --nodelist=n[1-2] examples/check.sbatch --only memory"
    submit(slurm, job, RESULTS="first").succeeded()
    (baseline,) = tmp_path.glob("first/check-*.json")
    slurm.plant("n2", delays="0.012,0.012")
    outcome = submit(slurm, f"{job} --baseline {baseline}", RESULTS="later")
    (listed,) = tmp_path.glob("later/check-*.drain")
    assert outcome.code == 4 and outcome.out.endswith(listed.read_text())
    assert [line.split()[:2] for line in listed.read_text().splitlines()] == [["n2", "slow:"]]
    assert (tmp_path / "later/history.html").exists() and slurm.drained() == {}


def test_the_check_job_names_a_node_that_lacks_the_program_and_checks_the_others(slurm, tmp_path):
    (slurm.directory / "h2.settings").write_text("exit 127\n")
    outcome = submit(slurm, "sbatch --nodelist=n[1-3] examples/check.sbatch --only memory")
    assert outcome.code == 1 and outcome.out.endswith("does not start there: n2\n")
    (run,) = tmp_path.glob("rankstream-results/check-*.json")
    assert [rank["host"] for rank in saved(run)["ranks"]] == GPUS * ["h1"] + GPUS * ["h3"]
    assert "may belong to another job" not in outcome.out


def test_the_scaling_job_shows_a_slow_node(slurm, tmp_path):
    slurm.plant("n4", delays="0.0125,0.0125")
    outcome = submit(slurm, "sbatch --nodes=4 examples/scaling.sbatch --only triad").succeeded()
    lines = [line.split() for line in outcome.out.partition("\nScaling\n")[2].splitlines()[1:]]
    one = 3 * 65536 / 0.01 / 1e9
    expected = [1, 2, 2 * one, one, 100, 2, 4, 4 * one, one, 100, 4, 8, 6.4 * one, 0.8 * one, 80]
    figures = [float(word.rstrip("%")) for line in lines for word in line[:5]]
    assert figures == pytest.approx(expected, rel=1e-3)
    assert [line[7:] == ["(slow", "on", "h4)"] for line in lines] == [False, False, True]
    assert list(tmp_path.glob("rankstream-results/scaling-*/scaling.html"))

    nodes = outcome.out.rpartition("\nPer node\n")[2].splitlines()[1:5]
    assert [line.split()[0] for line in nodes] == ["h1", "h2", "h3", "h4"]
    totals = [float(line.split()[1]) for line in nodes]
    assert totals == pytest.approx([2 * one] * 3 + [1.6 * one], rel=1e-3)


@pytest.mark.skipif(not (ROOT / "build-reframe").exists(), reason="60-reframe installs ReFrame")
def test_reframe_reports_the_rates_of_the_gpus(slurm, tmp_path):
    partition = {"name": "gpu", "scheduler": "squeue", "launcher": "srun", "environs": ["builtin"]}
    partition |= {"access": [f"--gpus-per-node={GPUS}"], "env_vars": [["SLURM_MPI_TYPE", OWN_MPI]]}
    system = {"name": "test", "hostnames": [".*"], "partitions": [partition]}
    (tmp_path / "site.json").write_text(json.dumps({"systems": [system]}))
    reframe = shlex.quote(str(ROOT / "build-reframe/bin/reframe"))
    options = "-C site.json -c examples/reframe_check.py -r -S num_tasks=4 -S num_tasks_per_node=2"
    outcome = slurm.shell(
        f"{reframe} {options} --report-file out.json", env={"HOME": str(tmp_path)}
    )
    assert outcome.code == 0, outcome.out + outcome.err

    (case,) = saved(tmp_path / "out.json")["runs"][0]["testcases"]
    rates = {name.split(":")[-1]: value[0] for name, value in case["perfvalues"].items()}
    one = 3 * 65536 / 0.01 / 1e9
    assert rates == pytest.approx({"triad_aggregate": 4 * one, "triad_slowest_rank": one}, rel=1e-3)
    (run,) = tmp_path.glob("output/**/run.json")
    assert any(row.get("stage") == "host-memory" for row in saved(run)["results"])
