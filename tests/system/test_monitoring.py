"""The timer, the directory of runs and the alert rules of examples/.

ci/checks/52-prometheus gives the tests that need them a real node_exporter and promtool."""

import http.client
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from harness import PROGRAM, ROOT, execute, fake, needs_json, on_virtual_clock, run
from test_prometheus import Metrics

EXAMPLES = ROOT / "examples"
SERVICE = (EXAMPLES / "rankstream-check.service").read_text()
PROMTOOL = os.environ.get("RANKSTREAM_PROMTOOL")
EXPORTER = os.environ.get("RANKSTREAM_NODE_EXPORTER")
DAY = 86400

pytestmark = needs_json
needs_prometheus = pytest.mark.skipif(not EXPORTER, reason="ci/checks/52-prometheus runs this")

HEALTHY = {"devices": "0,1,2", "delays": ".01,.01,.01", "copy_rates": "4e9,4e9,4e9"}
SLOW = {"delays": ".01,.02,.01"}
BUSY = {"processes": 1, "culprit": 1}
ALL_CRASH = {"fail": "launch", "fail_by": "11,11,11"}

# The installed program, with small sizes. Its runs are dated $DAY, as promtool starts in 1970.
WRAPPER = """\
#!/bin/bash
[[ $1 == check ]] || exec {program} "$@"
{program} "$@" --size 8KiB --host n1
code=$?
time=$(date -u -d "1970-01-01 + $DAY days" +%FT%TZ)
for word; do
    [[ $word == *.json && -f $word ]] &&
        sed -i "s/^  \\"time\\": .*/\\"time\\": \\"$time\\",/" "$word"
done
exit $code
"""


class Node:
    def __init__(self, directory):
        self.runs, self.textfiles = directory / "runs", directory / "metrics"
        self.textfiles.mkdir()
        wrapper = directory / "rankstream"
        wrapper.write_text(WRAPPER.format(program=shlex.join(on_virtual_clock(str(PROGRAM)))))
        wrapper.chmod(0o755)
        self.day = 0
        self.env = {"PATH": f"{directory}:{os.environ['PATH']}", "LOCK": str(directory / "lock")}
        self.env |= {"RUNS": str(self.runs), "METRICS": str(self.textfiles), "KEEP": "2"}

    def check(self, *options, **faults):
        """Runs the service's command on the next day, or its script with other options."""
        self.day += 1
        script, *usual = re.search(r"^ExecStart=.*/(.*)", SERVICE, re.M)[1].split()
        env = {**self.env, **fake(**HEALTHY | faults), "DAY": str(self.day)}
        return execute([EXAMPLES / script, *(options or usual)], env=env)

    @property
    def metrics(self):
        return Metrics(self.textfiles / "rankstream.prom")

    @property
    def failed(self):
        return self.metrics.by("host", "host_failed").get("n1")

    @property
    def days_kept(self):
        times = [json.loads(path.read_text())["run"]["time"] for path in self.runs.iterdir()]
        return sorted(int(time[8:10]) - 1 for time in times)


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@pytest.fixture
def scrape(node):
    """Gives the series that a node_exporter serves from the node's directory."""
    command = [EXPORTER, "--web.listen-address=127.0.0.1:0", "--collector.disable-defaults"]
    command += ["--collector.textfile", f"--collector.textfile.directory={node.textfiles}"]

    def scrape():
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        assert "\nnode_textfile_scrape_error 0\n" in text
        return {name: float(v) for name, v in re.findall(r"^(rankstream_.*) (\S+)$", text, re.M)}

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as exporter:
        try:
            listening = next(line for line in exporter.stderr if "Listening on" in line)
            port = int(re.search(r"127\.0\.0\.1:(\d+)", listening)[1])
            yield scrape
        finally:
            exporter.kill()


def assert_alerts(directory, days):
    """Takes each day's series, and the alerts that must fire at its end with their labels."""
    rules = EXAMPLES / "rankstream-alerts.yml"
    series = [
        {"series": name, "values": " ".join(f"{day.get(name, '_')} " * 24 for day, _ in days)}
        for name in {name for day, _ in days for name in day}
    ]
    query = 'count by (alertname, host) (ALERTS{alertstate="firing"})'
    expected = [
        {
            "expr": query,
            "eval_time": f"{24 * day + 22}h",
            "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in alerts],
        }
        for day, (_, alerts) in enumerate(days)
    ]
    tests = [{"interval": "1h", "input_series": series, "promql_expr_test": expected}]
    path = directory / "test.yml"
    path.write_text(
        json.dumps({"rule_files": [str(rules)], "evaluation_interval": "1h", "tests": tests})
    )
    execute([PROMTOOL, "test", "rules", path]).succeeded()


FAILED = 'alertname="RankstreamHostFailed",host="n1"'
NOT_MEASURED = 'alertname="RankstreamHostNotMeasured",host="n1"'


@needs_prometheus
def test_an_alert_lasts_from_a_slow_gpu_to_its_repair(node, scrape, tmp_path):
    days = [({}, [])]

    def day(alerts, **faults):
        node.check(**faults)
        days.append((scrape(), alerts))

    day([])
    day([], **BUSY)
    day([FAILED], **SLOW)
    day([FAILED], **SLOW, **BUSY)
    day([FAILED], **ALL_CRASH)
    days.append(({}, [FAILED]))  # The node itself is down.
    node.day += 1
    day([FAILED, NOT_MEASURED], **SLOW, **BUSY)
    day([])
    assert_alerts(tmp_path, days)


@needs_prometheus
def test_a_node_that_is_always_busy_is_not_called_faulty(node, scrape, tmp_path):
    node.check(**BUSY)
    assert_alerts(tmp_path, [(scrape(), [NOT_MEASURED])])


@needs_prometheus
def test_a_fault_that_drains_no_host_has_its_own_alert(tmp_path):
    fault = 'rankstream_fault{cause="slow",host="n1",severity="%s"%s}'
    link = {fault % ("fail", ',other_host="n2"'): 1, 'rankstream_host_failed{host="n1"}': 0}
    shared = 'alertname="RankstreamSharedFault",host="n1"'
    assert_alerts(tmp_path, [({fault % ("warn", ""): 1}, []), (link, [shared])])


@needs_prometheus
def test_the_files_of_a_quick_and_a_nightly_check_and_of_the_timer_are_all_served(node, scrape):
    for level, faults in ("quick", {}), ("standard", SLOW):
        options = ["--level", level, "--size", "8KiB", "--skip", "host-memory", "--host", "n1"]
        output = node.textfiles / f"{level}.prom"
        run("check", *options, "--output", output, env=fake(**HEALTHY | faults), virtual_clock=True)
    node.check()
    served = scrape()
    assert len(served) == sum(len(Metrics(path).series) for path in node.textfiles.iterdir())
    assert sorted(value for name, value in served.items() if "host_failed" in name) == [0, 0, 1]


def test_a_busy_gpu_keeps_the_time_of_its_last_measurement(node):
    node.check().succeeded()
    for _ in range(4):
        assert node.check(**BUSY).code == 1
    assert (node.failed, node.metrics.one("host_timestamp_seconds")) == (0, DAY)
    assert node.days_kept == [1, 4, 5]


def test_the_evidence_of_a_fault_is_kept_until_the_repair(node):
    node.check()
    assert node.check(**SLOW).code == 4
    for _ in range(4):
        node.check(**SLOW, **BUSY)
    assert (node.failed, node.days_kept) == (1, [2, 5, 6])
    node.check().succeeded()
    assert (node.failed, node.days_kept) == (0, [6, 7])


def test_a_fault_that_repeats_does_not_fill_the_directory(node):
    for _ in range(5):
        node.check(**SLOW)
    assert (node.failed, node.days_kept) == (1, [4, 5])


def test_only_a_check_that_could_show_the_fault_closes_it(node):
    thorough = ["--level", "quick", "--skip", "host-memory"]
    assert node.check(*thorough, stuck_bit="0,0,1", culprit=1).code == 3
    for _ in range(3):
        node.check().succeeded()
    assert (node.failed, node.days_kept) == (1, [1, 3, 4])
    node.check(*thorough).succeeded()
    assert node.failed == 0


def test_a_new_card_needs_only_the_timers_own_check(node):
    node.check("--level", "quick", "--skip", "host-memory")
    for _ in range(3):
        node.check(devices="0,1,3", delays=".01,.01,.01,.01", copy_rates="4e9,4e9,4e9,4e9")
    assert node.failed == 0


def test_a_thorough_check_that_finds_a_gpu_busy_leaves_it_unmeasured_until_the_next_check(node):
    node.check()
    node.check("--level", "quick", "--skip", "host-memory", **BUSY)
    assert node.failed is None
    node.check()
    assert node.failed == 0


def test_a_host_without_a_run_has_failed_and_has_no_time(node):
    node.check()
    output = node.textfiles / "fleet.prom"
    assert run("judge", node.runs, "--expect-hosts", "n[1-2]", "--output", output).code == 1
    assert Metrics(output).by("host", "host_failed", command="judge") == {"n1": 0, "n2": 1}
    assert Metrics(output).by("host", "host_timestamp_seconds") == {"n1": DAY}


def test_the_site_file_applies(node, tmp_path):
    site = tmp_path / "site.yaml"
    node.env["SITE_FILE"] = str(site)
    assert node.check().code == 2
    site.write_text("rules:\n  - match: {host: n1}\n    accept: ecc\n")
    assert (node.check(ecc="0,1").code, node.failed) == (0, 0)
    site.write_text("expect-devices: 4\n")
    assert (node.check().code, node.failed) == (1, 1)


def test_nothing_is_deleted_while_the_runs_cannot_be_judged(node, tmp_path):
    node.check(**SLOW)
    node.check(**BUSY)
    (tmp_path / "site.yaml").write_text("no-such-key: 1\n")
    env = node.env | {"KEEP": "1", "SITE_FILE": str(tmp_path / "site.yaml")}
    outcome = execute([EXAMPLES / "keep-runs.sh"], env=env)
    assert (outcome.code, "no-such-key" in outcome.err) == (1, True)
    assert (node.failed, node.days_kept) == (1, [1, 2])


def test_a_damaged_run_hides_no_fault(node):
    node.check(**SLOW)
    (node.runs / "0.json").write_text("{")
    node.check(**BUSY)
    assert node.failed == 1


def test_the_service_fails_only_if_no_run_was_kept(node):
    results = re.search(r"^SuccessExitStatus=(.*)", SERVICE, re.M)[1].split()
    assert {str(node.check(**faults).code) for faults in (SLOW, BUSY)} <= set(results)
    node.env["RUNS"] = "/dev/null/runs"
    assert str(node.check().code) not in ["0", *results]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_units(tmp_path):
    timer = shutil.copy(EXAMPLES / "rankstream-check.timer", tmp_path)
    installed = SERVICE.replace("/usr/local/share/doc/rankstream", str(ROOT))
    (tmp_path / "rankstream-check.service").write_text(installed)
    verify = ["systemd-analyze", "verify", timer, tmp_path / "rankstream-check.service"]
    assert "rankstream" not in execute(verify).succeeded().err
