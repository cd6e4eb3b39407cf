"""Wrong kernels give exit 3, and right ones never do."""

import re

import pytest
from harness import CLASSIC, KERNELS, fake, rate, run

FAULTS = [
    *(f"skip:{kernel}" for kernel in KERNELS),
    "read-first:Copy",
    "read-mod-64:Triad",
    "read-mod-64:Dot",
    "skip-last:Add",
    "skip-last:Dot",
    "one-wrong:Mul",
    "nan:Triad",
    "nan:Dot",
    "infinity:Add",
    "sum-zero:Dot",
    "sum-huge:Dot",
    "sum-first:Dot",
    "skip:Read",
    "skip-last:Read",
    "read-mod-64:Read",
    "skip:Write",
    "skip-last:Write",
    "read-mod-64:Write",
]
precisions = pytest.mark.parametrize("precision", [[], ["--float"]], ids=["double", "float"])
lengths = pytest.mark.parametrize("iterations", [2, 100, 30000])


@precisions
@lengths
@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_caught(fault, iterations, precision):
    kernels = f"Classic,{fault.split(':')[1]}"
    arguments = ["-s", 131, "-n", iterations, "-o", kernels, "--csv", *precision]
    outcome = run(*arguments, env=fake(fault=fault))
    assert outcome.code == 3
    assert {row["status"] for row in outcome.rows()} == {"invalid"}
    assert fault.split(":")[1] in outcome.message
    assert not re.search(r"\b(inf|nan)\b", outcome.out, re.IGNORECASE)


@pytest.mark.mpi
@precisions
@lengths
def test_fault_on_the_last_rank_names_it_alone(iterations, precision):
    # A barrier takes whole time slices on a busy machine, so the long run has only one kernel.
    kernels = "Triad" if iterations > 100 else "Classic"
    arguments = ["-s", 131, "-n", iterations, "-o", kernels, "--csv", *precision]
    outcome = run(*arguments, ranks=2, env=fake(fault="one-wrong:Triad", culprit=1))
    assert outcome.code == 3
    assert re.search(
        r"rank 1 on \S+, device 1: Fake GPU \(0000:a1:00.0\): a\[65\] is [\d.]+, expected [\d.]+",
        outcome.message,
    )
    assert {row["status"] for row in outcome.rows(rank=0)} == {"ok"}
    assert {row["status"] for row in outcome.rows(scope="aggregate")} == {"invalid"}


@precisions
@pytest.mark.parametrize("start", [2, 33, 4321, 5000])
@pytest.mark.parametrize("kernel", CLASSIC)
def test_kernel_that_stops_working_late_is_caught(kernel, start, precision):
    env = fake(fault=f"skip:{kernel}", fault_from=start)
    assert run("-s", 70, "-n", 5000, *precision, env=env).code == 3


@precisions
@pytest.mark.parametrize("kernel", ["Copy", "Mul", "Add", "Triad", "Nstream", "Write"])
def test_wrong_last_bit_is_caught_and_names_its_kernel(kernel, precision):
    env = fake(fault=f"last-bit:{kernel}")
    outcome = run("-s", 131, "-n", 2, "-o", "All,Write", *precision, env=env)
    assert outcome.code == 3
    found, expected = re.search(
        rf"\[65\] is ([\d.]+), expected ([\d.]+), after {kernel}", outcome.message
    ).groups()
    assert 0 < 1 - float(found) / float(expected) < (2e-7 if precision else 4e-16)


@precisions
@pytest.mark.parametrize(
    ("kernels", "last"), [("Classic", "Triad"), ("Copy", "Copy"), ("All,Write", "Write")]
)
def test_wrong_last_bit_at_the_end_of_a_long_run_is_caught(kernels, last, precision):
    env = fake(fault=f"last-bit:{last}", fault_from=5000)
    outcome = run("-s", 131, "-n", 5000, "-o", kernels, *precision, env=env)
    assert outcome.code == 3
    assert re.search(r"\[65\] is .*, after iteration 5000", outcome.message)


def test_result_that_the_next_kernel_overwrites_is_still_checked():
    assert run("-s", 100, "-o", "Copy,Add", env=fake(fault="skip:Copy")).code == 3


def test_host_does_not_take_the_back_ends_word():
    outcome = run("-s", 100000, "-n", 2, env=fake(fault="skip-last:Triad", blind=1))
    assert outcome.code == 3
    assert "a[99999]" in outcome.message


def test_silenced_rows_still_say_invalid():
    outcome = run("-s", 100, "--csv", "--silence-errors", env=fake(fault="skip:Mul")).succeeded()
    assert {row["status"] for row in outcome.rows()} == {"invalid"}


@precisions
@lengths
@pytest.mark.parametrize(
    "kernels", ["Classic", "All", "Nstream", "Copy,Mul,Triad,Dot", "Read,Write", "All,Read,Write"]
)
def test_clean_run_passes(kernels, iterations, precision):
    arguments = ["--backend", "openmp", "-s", 1027, "-n", iterations, "-o", kernels, *precision]
    outcome = run(*arguments, env={"OMP_NUM_THREADS": "1"})
    assert outcome.succeeded().out.endswith("Verdict: valid\n")


@precisions
@pytest.mark.parametrize("threads", [2, 5])
def test_threads_that_steal_work_cover_each_element_once(threads, precision):
    """Five threads on fewer CPUs finish far apart. Nstream shows a chunk that ran twice."""
    arguments = ["-s", "21000004B", "-n", 4, "-o", "Dot,Nstream,Read,Write", *precision]
    outcome = run("--backend", "openmp", *arguments, env={"OMP_NUM_THREADS": str(threads)})
    assert outcome.succeeded().out.endswith("Verdict: valid\n")


def test_read_and_write_count_one_array_each():
    outcome = run(
        "-s", 1000, "-n", 2, "-o", "write,read", "--csv", virtual_clock=True, env=fake(delays=0.001)
    )
    rows = outcome.succeeded().rows(scope="rank")
    assert [(row["function"], round(rate(row), 3)) for row in rows] == [("Read", 8), ("Write", 8)]


def test_float_dot_on_one_thread_keeps_its_precision():
    arguments = ["--backend", "openmp", "--float", "-s", "2^25", "-n", 2, "-o", "Dot"]
    assert run(*arguments, env={"OMP_NUM_THREADS": "1"}).code == 0
