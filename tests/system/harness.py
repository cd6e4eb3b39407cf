"""Runs the program of the build named by RANKSTREAM_BUILD, as a user would."""

import csv
import io
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
BUILD = Path(os.environ.get("RANKSTREAM_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "bin/rankstream"
VERSION = subprocess.run([PROGRAM, "--version"], capture_output=True, text=True).stdout
MPI = "openmpi" if "Open MPI" in VERSION else "mpich" if "MPICH" in VERSION else None
CLASSIC = ["Copy", "Mul", "Add", "Triad", "Dot"]
KERNELS = [*CLASSIC, "Nstream"]
TIMEOUT_SECONDS = 240

ENVIRONMENT = {
    **{k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "SLURM_", "FAKE_"))},
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Shared memory only, and no daemon for a lone process: quick, and off the network.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^openib,ofi,uct,tcp",
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMP_WAIT_POLICY": "passive",
    # With these, Open MPI would look for OpenCL devices and X servers at each start.
    "HWLOC_PLUGINS_BLACKLIST": "hwloc_gl,hwloc_opencl,hwloc_pci",
}
# Pretend GPUs are not on the real bus, and reading it takes half the time of a short run.
WITHOUT_PCI = {"HWLOC_COMPONENTS": "-linux:pci,-linux:io"}


@pytest.fixture(autouse=True)
def own_temporary_directory(monkeypatch):
    """Open MPI jobs that share one race to make and remove it. A socket's path must stay short."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        monkeypatch.setitem(ENVIRONMENT, "TMPDIR", directory)
        yield


def fake(**settings):
    """The environment that loads the test back end: fake(delays="0,1") sets FAKE_DELAYS."""
    variables = {f"FAKE_{name.upper()}": str(value) for name, value in settings.items()}
    return {"RANKSTREAM_BACKEND_PATH": str(BUILD / "tests/fake"), **WITHOUT_PCI, **variables}


def on_virtual_clock(*command):
    """The command, with a clock on which only the pretend GPUs' delays take time.

    A launcher needs the real clock, so this goes around the program alone.
    """
    preloaded = f"{BUILD}/tests/libvirtual_clock.so {os.environ.get('LD_PRELOAD', '')}"
    sanitizer = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    return ["env", f"LD_PRELOAD={preloaded.strip()}", f"ASAN_OPTIONS={sanitizer}", *command]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def rows(self, **cells):
        """The CSV rows that have these cells."""
        rows = csv.DictReader(io.StringIO(self.out), strict=True)
        return [row for row in rows if all(row[k] == str(v) for k, v in cells.items())]

    def row(self, **cells):
        (row,) = self.rows(**cells)
        return row

    def lines_from_program(self):
        return [line for line in self.err.splitlines() if line.startswith("rankstream: ")]

    @property
    def warnings(self):
        return [line for line in self.lines_from_program() if "warning: " in line]

    @property
    def message(self):
        """The one message that isn't a warning."""
        messages = [line for line in self.lines_from_program() if "warning: " not in line]
        assert len(messages) == 1, self.err
        return messages[0]

    def succeeded(self):
        assert self.code == 0, self.err
        return self

    def refused(self, code, *words):
        """Asserts that exit code, no result, and one message with all these words."""
        assert (self.code, self.out) == (code, ""), self.err
        for word in words:
            assert word in self.message
        return self

    def incomplete(self, *words):
        """Asserts the exit code of a run that lost a device, and a message with all these words."""
        assert self.code == 1, self.err
        for word in ["incomplete: ", *words]:
            assert word in self.message
        return self


def rate(row):
    return float(row["max_mbytes_per_sec"])


def assert_judge_agrees(text):
    """Whatever run a test saves, `judge` must come to its faults and its outcome again."""
    if not text.startswith('{\n"schema_version"') or '"policy"' not in text:
        return
    live, _ = json.JSONDecoder().raw_decode(text)
    command = [PROGRAM, "judge", "-", "--format", "json"]
    again = subprocess.run(
        command,
        input=json.dumps(live),
        capture_output=True,
        text=True,
        env={**ENVIRONMENT, "LD_PRELOAD": ""},
    )
    assert again.stdout, again.stderr
    for key in "faults", "outcome", "verdict":
        assert json.loads(again.stdout)["run"][key] == live["run"][key]


def execute(command, env=None, stdout=subprocess.PIPE, **options):
    env = {**ENVIRONMENT, **(env or {})}
    if "HWLOC_XMLFILE" in env or "HWLOC_SYNTHETIC" in env:
        env.pop("HWLOC_COMPONENTS", None)  # with it, hwloc would ignore them
    done = subprocess.run(
        [str(word) for word in command],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        timeout=TIMEOUT_SECONDS,
        **options,
    )
    # MPICH's launcher adds a banner to standard output when a rank exits non-zero.
    out = (done.stdout or "").split("\n" + "=" * 40)[0]
    if not {"judge", "report", "compare"} & set(command):
        assert_judge_agrees(out)
        for word in command:
            path = Path(str(word).removeprefix("--output="))
            if path.suffix == ".json" and path.is_absolute() and os.path.isfile(path):
                assert_judge_agrees(path.read_text(errors="replace"))
    return Outcome(done.returncode, out, done.stderr)


def launcher(mpi=MPI):
    if mpi is None:
        pytest.skip("needs a build with MPI")
    path = shutil.which(f"mpiexec.{mpi}") or (mpi == MPI and shutil.which("mpiexec"))
    if not path:
        pytest.skip(f"needs the launcher of {mpi}")
    return [path, "--oversubscribe"] if mpi == "openmpi" else [path]


def run(*arguments, ranks=None, virtual_clock=False, **options):
    """Runs the program by itself, or under its launcher with that many ranks."""
    prefix = [*launcher(), "-n", ranks] if ranks else []
    program = on_virtual_clock(PROGRAM) if virtual_clock else [PROGRAM]
    return execute([*prefix, *program, *arguments], **options)


def run_each(*ranks, env=None):
    """Runs one rank for each pair of arguments and extra environment."""
    command = launcher()
    for arguments, own in ranks:
        settings = [f"{name}={value}" for name, value in own.items()]
        command += ["-n", 1, "env", *settings, PROGRAM, *arguments, ":"]
    return execute(command[:-1], env=env)


def real_gpu_backends():
    """The back ends that have a GPU here."""
    headings = [line.split(": ") for line in run("--list").out.splitlines() if line[0] != " "]
    return [name for name, state, *_ in headings if name != "openmp" and state != "unavailable"]


HAS_JSON = run("--format", "json", "--help").code == 0
needs_json = pytest.mark.skipif(not HAS_JSON, reason="needs a build with Jansson")
