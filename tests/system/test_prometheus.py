"""--output FILE.prom. ci/checks/52-prometheus also gives every file to promtool."""

import json
import os
import re
import subprocess

import pytest
from documents import (
    HOSTILE,
    all_pairs,
    make_check,
    make_run,
    report,
    rows,
    with_everything,
    with_faults,
    write,
)
from harness import FIXTURES, fake, needs_json, run
from judging import quick, save_days
from replay import Node, needs_namespaces

LABEL = r'(\w+)="((?:[^"\\\n]|\\[\\"n])+)"'
RATE = "bandwidth_bytes_per_second"
mpi = pytest.mark.mpi


class Metrics:
    """Reads a file strictly. promtool itself does not mind a series that is given twice."""

    def __init__(self, path):
        self.series = {}
        *lines, rest = path.read_bytes().decode().split("\n")
        assert rest == ""
        families = []
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            if line.startswith("# HELP "):
                families.append(line.split()[2])
                assert following == f"# TYPE {families[-1]} gauge"
            elif not line.startswith("# TYPE "):
                self.add(line, families[-1])
        assert len(set(families)) == len(families)
        if promtool := os.environ.get("RANKSTREAM_PROMTOOL"):
            subprocess.run([promtool, "check", "metrics"], input=path.read_bytes(), check=True)

    def add(self, line, family):
        name, labels, value = re.fullmatch(r"(rankstream_\w+)\{(.*)\} ([\d.e+-]+)", line).groups()
        assert name == family and re.fullmatch(f"{LABEL}(,{LABEL})*", labels)
        pairs = [
            (key, re.sub(r"\\(.)", lambda m: m[1].replace("n", "\n"), text))
            for key, text in re.findall(LABEL, labels)
        ]
        key = (name.removeprefix("rankstream_"), frozenset(pairs))
        assert key not in self.series and len(dict(pairs)) == len(pairs)
        self.series[key] = float(value)

    def by(self, label, name, **wanted):
        """The values of the series that have the wanted labels, by one label that is unique."""
        found = [
            (dict(labels).get(label), value)
            for (own, labels), value in self.series.items()
            if own == name and wanted.items() <= labels
        ]
        assert len(dict(found)) == len(found)
        return dict(found)

    def one(self, name, **wanted):
        (value,) = self.by("command", name, **wanted).values()
        return value


@pytest.fixture
def measured(tmp_path):
    def measured(*arguments, ranks=None, **settings):
        options = [*arguments, "-n", 3, "--csv", "--output", tmp_path / "run.prom"]
        outcome = run(*options, ranks=ranks, env=fake(**settings), virtual_clock=True)
        return outcome, Metrics(tmp_path / "run.prom")

    return measured


@pytest.fixture
def saved(tmp_path):
    def saved(*documents):
        report(tmp_path, *documents, options=["--output", tmp_path / "run.prom"])
        return Metrics(tmp_path / "run.prom")

    return saved


def test_rates_are_in_bytes_and_health_in_base_units(measured):
    arguments = ["-s", 1000, "--gibibytes", "--min-bandwidth", "1B/s"]
    outcome, metrics = measured(*arguments, delays=0.01, ecc="2,3", celsius=71)
    assert outcome.code == metrics.one("run_outcome", command="stream") == 4
    assert metrics.one(RATE, case="Triad", uuid="FAKE-0") == pytest.approx(2.4e6, rel=1e-2)
    assert metrics.by("severity", "faults") == {"fail": 1, "warn": 0}
    assert metrics.one("fault", cause="ecc", device="0000:a0:00.0") == 1
    assert metrics.one("host_failed") == 1
    assert metrics.one("device_ecc_uncorrected_errors") == 3
    assert metrics.one("device_temperature_celsius") == 71
    assert metrics.one("device_clock_hertz") == 1.8e9


def test_what_is_wrong_or_unread_has_no_series(measured):
    _, metrics = measured("-s", 1000, "-o", "Add", fault="skip:Add", unreadable="ecc")
    assert metrics.one("run_outcome") == 3
    assert metrics.by("case", RATE) == metrics.by("host", "device_ecc_corrected_errors") == {}


def test_latencies_are_in_seconds_at_the_largest_size(measured):
    outcome, metrics = measured("latency", "--sweep", "1KiB:16KiB", cache=2048, latencies=2e-7)
    row = outcome.row(function="idle", scope="rank", n_elements=16384)
    assert metrics.one("latency_seconds", case="idle") == pytest.approx(float(row["min_runtime"]))
    assert metrics.one("case_size_bytes", case="idle") == 16384


def test_a_device_has_one_series_for_all_its_links(measured):
    arguments = ["transfer", "--size", "64KiB", "--case", "peer/read/copy/*"]
    outcome, metrics = measured(*arguments, devices="0,1,2", copy_rates="4e9,1e9,2e9")
    for source in range(3):
        own = [r for r in outcome.rows(scope="rank") if f"/{source}-" in r["function"]]
        slowest = 1e6 * min(float(row["max_mbytes_per_sec"]) for row in own)
        found = metrics.one(RATE, case="peer/read/copy", uuid=f"FAKE-{source}")
        assert found == pytest.approx(slowest, rel=1e-5)
    assert set(metrics.by("serial", "device_info")) == {"SERIAL-0", "SERIAL-1", "SERIAL-2"}


@pytest.mark.parametrize(
    ("arguments", "ranks"),
    [
        (["--sweep", "1KiB:8KiB", "-o", "All"], None),
        (["--backend", "openmp", "-s", 1000, "--threads", "1,2"], None),
        (["transfer", "--sweep", "16KiB:32KiB"], None),
        pytest.param(["-s", 1000, "--share-devices"], 3, marks=mpi),
        pytest.param(["p2p", "--pairs", "all", "--size", "4KiB", "--share-devices"], 3, marks=mpi),
        pytest.param(["allreduce", "--sweep", "4KiB:8KiB"], 2, marks=mpi),
        pytest.param(["bcast", "--sweep", "4KiB:8KiB"], 2, marks=mpi),
    ],
)
def test_no_benchmark_repeats_a_series(measured, arguments, ranks):
    if "--threads" in arguments and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    outcome, metrics = measured(*arguments, ranks=ranks, devices="0,1")
    assert outcome.code == 0 and any(name.endswith(RATE) for name, _ in metrics.series)


def test_a_label_stays_text(measured):
    _, metrics = measured("-s", 1000, "--label", HOSTILE + '\r"} 1\nevil{a="\\')
    assert list(metrics.by("label", "run_info")) == [HOSTILE + '?"} 1\nevil{a="\\']


def test_bytes_that_are_not_utf8_become_question_marks(tmp_path):
    label = os.fsdecode(b"a\xff\xed\xa0\x80\xc3\xa9\xc3")
    run("-s", 1000, "-n", 3, "--label", label, "--output", tmp_path / "a.prom", env=fake())
    assert list(Metrics(tmp_path / "a.prom").by("label", "run_info")) == ["a????é?"]


@mpi
def test_files_of_independent_processes_share_no_series(tmp_path):
    arguments = ["-s", 1000, "-n", 3, "--independent", "--output", tmp_path / "run.prom"]
    run(*arguments, ranks=2, env=fake()).succeeded()
    first, second = (Metrics(path).series for path in tmp_path.iterdir())
    assert not first.keys() & second.keys()


@pytest.mark.parametrize(
    ("settings", "failed"),
    [
        ({}, [0]),
        ({"processes": 1, "culprit": 1}, []),
        ({"fail": "launch:2", "fail_by": 9, "culprit": 1}, []),
        ({"processes": 1, "culprit": 1, "delays": ".02,.01,.01,.01"}, [1]),
    ],
    ids=["healthy", "busy", "killed", "busy beside a slow one"],
)
def test_a_host_has_a_value_and_a_time_only_if_it_has_passed_or_failed(measured, settings, failed):
    healthy = {"devices": "0,1,2,3", "delays": ".01,.01,.01,.01"}
    _, metrics = measured("check", "--only", "memory", "--size", "64KiB", **healthy | settings)
    assert list(metrics.by("host", "host_failed").values()) == failed
    assert len(metrics.by("host", "host_timestamp_seconds")) == len(failed)


@needs_namespaces
def test_each_network_port_has_series_of_its_own(tmp_path):
    node = Node(tmp_path).add_ports(5)
    node.run("--only", "loopback", "--output", tmp_path / "a.prom", cards="ok,slow,ok,slow,ok")
    metrics = Metrics(tmp_path / "a.prom")
    assert metrics.by("interface", "fault", severity="fail") == {"mlx5_1": 1, "mlx5_3": 1}
    rates = metrics.by("case", RATE, host="n1")
    assert len(rates) == 5 and rates["write/mlx5_1"] < 0.9 * rates["write/mlx5_0"]
    assert set(metrics.by("part", "part_result", kind="port", result="failed")) == {
        "mlx5_1",
        "mlx5_3",
    }


@needs_json
class TestSavedRuns:
    def test_every_kind_of_row_and_every_old_file(self, saved):
        old = [json.loads(path.read_text()) for path in (FIXTURES / "saved").glob("1.0.0-*.json")]
        metrics = saved(with_everything(), *old)
        assert {"check", "stream", "transfer", "p2p", "bcast"} <= set(
            metrics.by("command", "run_outcome")
        )
        assert metrics.by("stage", "stage_duration_seconds") == {"memory": 2.5, "network": 0}

    def test_the_files_of_all_releases_together(self, saved):
        runs = [json.loads(path.read_text()) for path in (FIXTURES / "saved").glob("*.json")]
        failed = saved(*runs).by("host", "host_failed", command="check")
        assert failed == {"h1": 1, "h2": 1, "h3": 1, "vm": 0}

    def test_series_grow_with_the_ranks_and_not_with_their_pairs(self, saved):
        rates = saved(all_pairs(32, (1, 2))).by("uuid", "median_" + RATE)
        assert sorted(rates.values()) == pytest.approx([5e10] + 31 * [1e11])

    def test_each_host_shows_its_newest_run(self, saved):
        faults = [{"host": "n0000"}, {"host": "n0001"}, {"host": "n0000", "other_host": "n0001"}]
        before, after = with_faults(make_run(16, speeds={0: 0.5}), *faults), make_run(8, day=2)
        metrics = saved(before, after)
        assert metrics.by("host", "host_failed") == {"n0000": 0, "n0001": 1}
        assert metrics.by("severity", "faults") == {"fail": 2, "warn": 0}
        times = {"n0000": 1767355200, "n0001": 1767268800}
        assert metrics.by("host", "host_timestamp_seconds") == times
        assert metrics.one("run_timestamp_seconds") == times["n0000"]
        newest = rows(after, scope="rank", rank=0, function="Triad")[0]["max_bytes_per_sec"]
        rates = metrics.by("uuid", RATE, case="Triad")
        assert (len(rates), rates[after["ranks"][0]["uuid"]]) == (16, pytest.approx(newest))

    def test_a_part_is_failed_while_its_fault_is_open(self, tmp_path):
        def results(*later):
            paths = save_days(tmp_path, quick(gpus=2, copy_rates="4e9,1e9"), quick(*later, gpus=2))
            run("report", *paths, "--output", tmp_path / "run.prom").succeeded()
            metrics = Metrics(tmp_path / "run.prom")
            return set(metrics.by("part", "part_result", result="failed"))

        assert results("--only", "health,memory") == {None, "0000:a1:00.0"}
        assert results() == set()

    def test_a_fleet_and_a_later_check_each_have_an_outcome(self, tmp_path):
        first, later = save_days(tmp_path, quick("--host", "n1"), quick("--host", "n2"))
        fleet = tmp_path / "fleet.json"
        run("judge", first, "--expect-hosts", "n1,n3", "--output", fleet)
        run("report", fleet, later, "--output", tmp_path / "run.prom").succeeded()
        assert Metrics(tmp_path / "run.prom").by("command", "run_outcome") == {
            "judge": 1,
            "check": 0,
        }

    def test_check_has_stages_and_a_bus_bandwidth(self, saved):
        metrics = saved(with_faults(make_check(2, 2), {"host": "n0001", "stage": "host-link"}))
        assert metrics.by("stage", "fault", command="check") == {"host-link": 1}
        assert metrics.one(f"job_bus_{RATE}") == pytest.approx(1.5 * 180e9 / 0.99)
        assert len(metrics.by("case", "latency_seconds", host="n0001")) == 4

    def test_names_that_become_equal_are_one_series(self, saved):
        document = make_run(2, per_node=1)
        for rank, host in zip(document["ranks"], ["n\x01", "n\x02"], strict=True):
            rank["host"] = host
        assert saved(document).by("host", "host_failed") == {"n?": 0}

    def test_compare_has_a_command_of_its_own(self, tmp_path):
        old = write(tmp_path / "old.json", make_run(8))
        new = write(tmp_path / "new.json", make_run(8, speeds={3: 0.8}))
        assert run("compare", old, new, "--output", tmp_path / "run.prom").code == 4
        assert Metrics(tmp_path / "run.prom").by("command", "host_failed") == {"compare": 1}
