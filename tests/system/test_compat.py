"""Other tools' layouts, held to the patterns of harnesses in use."""

import re

import pytest
from harness import BUILD, CLASSIC, execute, fake, run

BABELSTREAM_PATTERNS = [
    r"\s*Version: (\S+)",
    r"\s*Implementation: (\S+)",
    r"\s*Precision: (\S+)",
    r"Running kernels 100 times",
    r".*Function.*MBytes.*\n" + "".join(rf"{name} .*\n" for name in CLASSIC),
    r"Copy \s+(\S+)\s+.",
    r"Triad\s+([0-9\.]+)\s+[0-9\.]+\s+[0-9\.]+\s+",
]
SIZE = r"\s*(\S+) size: ([0-9]+\.[0-9]+) MB \(=([0-9]+\.[0-9]+) GB\)"
VALIDATES = "Solution Validates: avg error less than {} on all three arrays"


@pytest.mark.parametrize("ranks", [None, pytest.param(2, marks=pytest.mark.mpi)])
def test_babelstream_harnesses_find_one_table_for_each_rank(ranks):
    arguments = ["--compat", "babelstream", "-s", 20000]
    text = run(*arguments, ranks=ranks, env=fake()).succeeded().out
    assert text.startswith("rankstream")
    for pattern in BABELSTREAM_PATTERNS:
        assert len(re.findall(pattern, text)) == (ranks or 1), pattern
    assert re.findall(SIZE, text)[:2] == [("Array", "0.2", "0.0"), ("Total", "0.5", "0.0")]
    assert re.findall(r"layout: rank (\d)", text) == [str(rank) for rank in range(ranks or 1)]


@pytest.mark.parametrize(
    ("unit", "bandwidth"), [([], "(GB/s):  2.400"), (["--mibibytes"], "(GiB/s):  2.235")]
)
def test_triad_only_keeps_its_row_and_adds_the_total_time_and_the_mean_rate(unit, bandwidth):
    arguments = ["--compat", "babelstream", "-s", 100_000, "-n", 10, *unit]
    options = {"env": fake(delays=0.001), "virtual_clock": True}
    text = run(*arguments, "--triad-only", **options).succeeded().out
    assert len(re.findall(BABELSTREAM_PATTERNS[-1], text)) == 1
    assert f"\nRuntime (seconds): 0.01000\nBandwidth {bandwidth}\n" in text
    assert "Runtime" not in run(*arguments, **options).succeeded().out


def test_the_links_choose_layout_back_end_and_size():
    outcome = execute([BUILD / "bin/omp-stream", "-n", 2, "--triad-only", "--csv"], env=fake())
    header, row = outcome.succeeded().out.splitlines()
    assert header == (
        "function,num_times,n_elements,sizeof,max_mbytes_per_sec,min_runtime,max_runtime,avg_runtime"
    )
    assert row.startswith("Triad,2,33554432,8,") and row.count(",") == 7
    for name, implementation in [("omp", "OpenMP"), ("cuda", "FAKE")]:
        text = execute([BUILD / f"bin/{name}-stream", "-s", 64], env=fake()).succeeded().out
        assert f"Implementation: {implementation}\n" in text
    execute([BUILD / "bin/hip-stream"], env={"HIP_VISIBLE_DEVICES": "-1"}).refused(1, "hip")


@pytest.mark.parametrize(
    ("precision", "bound"), [([], "1.000000e-13"), (["--float"], "1.000000e-06")]
)
def test_stream_harnesses_find_rates_times_and_validation(precision, bound):
    arguments = ["--compat", "stream", "--backend", "openmp", "-s", 5000, *precision]
    text = run(*arguments, env={"OMP_NUM_THREADS": "2"}).succeeded().out
    rows = re.findall(r"^(\w+):" + r"\s+([0-9.]+)" * 4 + "$", text, re.M)
    assert [row[0] for row in rows] == ["Copy", "Scale", "Add", "Triad"]
    assert all(float(best) <= float(mean) <= float(worst) for _, _, mean, best, worst in rows)
    for line in ["Array size = 5000 ", "Number of Threads counted = 2\n", VALIDATES.format(bound)]:
        assert line in text


def test_wrong_values_pass_in_neither_layout():
    broken = fake(fault="skip:Add")
    outcome = run("--compat", "stream", "-s", 100, "--silence-errors", env=broken)
    assert "Solution Validates" not in outcome.succeeded().out
    outcome = run("--compat", "babelstream", "-s", 100, env=broken)
    assert outcome.code == 3 and "Validation failed" in outcome.out


@pytest.mark.parametrize("call", ["allocate", "launch:3"])
def test_a_broken_device_does_not_validate(call):
    outcome = run("--compat", "stream", "-s", 100, env=fake(fail=call))
    assert outcome.code == 1 and "Solution Validates" not in outcome.out
