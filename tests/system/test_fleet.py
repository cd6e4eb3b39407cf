"""`judge` on the runs that many nodes have saved, each for itself."""

import json
import os
import signal

import pytest
from fleets import Fleet, findings, node_check
from harness import FIXTURES, needs_json, run
from judging import SMALL, Judged, each, environment

pytestmark = needs_json
SLOW = {"delays": "0.01,0.02"}
BUSY = {"processes": 1, "culprit": 1}


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


@pytest.fixture(scope="module")
def healthy():
    return node_check("healthy").passes()


def host_results(judged):
    return {p["name"]: p["result"] for p in judged.document["parts"] if p["kind"] == "host"}


def test_nine_bad_nodes_among_24_are_named_and_no_other(fleet, tmp_path):
    usual = {"gpus": 4, "nvlinks": 18}
    good = node_check("healthy", **usual)
    for number in range(10, 25):
        fleet.add(good, f"n{number}")
    defects = {
        "n01": ({"delays": each(4, 0.0141)}, "fail", "slow"),
        "n02": ({"copy_rates": each(4, 2e9)}, "fail", "slow"),
        "n03": ({"gpus": 3}, "warn", "missing"),
        "n04": ({"vbios": "95.00"}, "warn", "setup"),
        "n05": ({"delays": each(4, 0.01, _2=0.013)}, "fail", "slow"),
        "n06": ({"ecc": "0,2", "culprit": 1}, "fail", "ecc"),
        "n08": ({"nvlinks": 12}, "fail", "peer-link"),
        "n09": ({"power_limit": 400}, "warn", "setup"),
    }
    for host, (settings, *_) in defects.items():
        fleet.add(node_check(host, **{**usual, **settings}))
    outputs = [tmp_path / f"fleet.{kind}" for kind in ("drain", "html", "json")]
    judged = fleet.judge("--expect-hosts", "n[01-24]", *(f"--output={path}" for path in outputs))

    expected = {(host, *fault) for host, (_, *fault) in defects.items()}
    assert (judged.code, set(findings(judged))) == (1, {*expected, ("n07", "fail", "missing")})
    drained = [line.split("\t")[0] for line in outputs[0].read_text().splitlines()]
    assert drained == ["n01", "n02", "n05", "n06", "n07", "n08"]
    assert [host_results(judged)[f"n{number}"] for number in range(10, 25)] == ["passed"] * 15
    again = Judged(run("judge", outputs[2], "--format", "json"))
    assert (again.code, again.faults) == (1, judged.faults)
    assert "n07" in run("report", outputs[2]).out


@pytest.mark.parametrize("damage", [b"", b'{"schema_version": 1, "run": {', b"\0" * 99, None])
def test_an_unreadable_file_is_named_and_the_others_are_judged(fleet, healthy, damage):
    fleet.add(healthy, "n1")
    path = fleet.add(healthy, "n2")
    path.write_bytes(path.read_bytes()[:-500] if damage is None else damage)
    judged = fleet.judge()
    assert (judged.code, judged.faults) == (1, []) and path.name in judged.verdict
    fleet.add(node_check("n3", **SLOW))
    outcome = fleet.run("--format", "drain")
    assert outcome.code == 4 and outcome.out.startswith("n3\t") and path.name in outcome.err


def test_a_directory_without_runs_is_refused(fleet):
    fleet.run().refused(2, "no saved run")
    assert findings(fleet.judge("--expect-hosts", "n1")) == [("n1", "fail", "missing")]


@pytest.mark.parametrize("hosts", ["n[1-", "n[2-1]", "n*", "n[1-999999999]", "", "n[1-2]]"])
def test_a_wrong_list_of_hosts_is_refused(fleet, hosts):
    fleet.run("--expect-hosts", hosts).refused(2, "--expect-hosts", "expected")


def test_expected_hosts_are_known_without_their_domain(fleet, healthy):
    fleet.add(healthy, "r1n08.example.org")
    judged = fleet.judge("--expect-hosts", "r[1-2]n[08,10]", "--expect-hosts", "a b")
    assert [host for host, *_ in findings(judged)] == ["a", "b", "r1n10", "r2n08", "r2n10"]


def test_the_verdict_s_own_file_is_no_input_and_a_run_is_never_overwritten(fleet, healthy):
    path = fleet.add(healthy, "n1")
    output = f"--output={fleet.directory}/fleet.json"
    assert fleet.judge(output, "--expect-hosts", "n[1-2]").code == 1
    fleet.judge(output).passes()
    before = path.read_bytes()
    fleet.run(f"--output={path}").refused(2, path.name)
    assert path.read_bytes() == before


def test_a_fault_stays_open_until_there_is_proof_of_repair(fleet):
    fleet.add(node_check("n1", **SLOW))
    for later in (
        node_check("n1", **BUSY),
        node_check("n1", "--only", "health,host-link"),
        node_check("n1", fail="open:1", fail_by=signal.SIGSEGV.value, culprit=1),
    ):
        fleet.add(later)
        assert ("n1", "fail", "slow") in findings(fleet.judge())
    fleet.add(node_check("n1"))
    fleet.judge().passes()


def test_a_quick_check_does_not_close_what_a_soak_found(fleet):
    fleet.add(node_check("n1", "--min-time", 5, throttle="hardware", celsius=95, culprit=1))
    fleet.add(node_check("n1"))
    (fault,) = fleet.judge().faults
    assert fault["cause"] == "thermal" and "no later run has shown" in fault["evidence"][-1]
    fleet.judge("--accept", "thermal").passes()


@pytest.mark.parametrize("options", [["--min-time", 2], ["--size", "4KiB"]])
@pytest.mark.parametrize("defect", [{"delays": "0.02,0.02"}, {"copy_rates": "2e9,2e9"}])
def test_a_slow_node_does_not_pass_by_a_run_that_no_other_node_has(fleet, healthy, options, defect):
    fleet.add(healthy, "n1"), fleet.add(healthy, "n2"), fleet.add(node_check("n3", **defect))
    before = findings(fleet.judge())
    fleet.add(node_check("n3", *options, **defect))
    assert before and findings(fleet.judge()) == before
    fleet.add(healthy, "n3")
    fleet.judge().passes()


def test_a_busy_gpu_s_health_counts(fleet, healthy):
    fleet.add(healthy, "n1"), fleet.add(node_check("n1", throttle="power-brake", **BUSY))
    fleet.judge().fault(4, "fail", "power-brake", 1)


def test_a_node_without_a_rate_does_not_pass_a_floor(fleet, healthy):
    fleet.add(healthy, "n1"), fleet.add(node_check("n2", "--only", "health"))
    fleet.judge().passes()
    fleet.run("--min-bandwidth", "triad=1MB/s", "--format", "drain").incomplete(" on n2")


def test_runs_in_subdirectories_count(fleet):
    path = fleet.add(node_check("n1", **SLOW))
    (fleet.directory / "n1").mkdir()
    path.rename(fleet.directory / "n1/run.json")
    fleet.judge("--expect-hosts", "N1,n1.example.org").fault(4, "fail", "slow", 1)


def test_an_old_run_stays_slow_under_limits_that_are_not_about_speed():
    assert run("judge", FIXTURES / "saved/1.1.0-network.json", "--accept", "ecc").code == 4


def test_a_busy_gpu_keeps_its_last_result(fleet, healthy):
    fleet.add(healthy, "n1"), fleet.add(healthy, "n2")
    fleet.add(node_check("n3", delays="0.02,0.02").passes())
    for host in "n2", "n3":
        fleet.add(node_check(host, processes=1))
    judged = fleet.judge()
    assert set(findings(judged)) == {("n3", "fail", "slow")}
    assert {rank["measured_at"][14:16] for rank in judged.document["ranks"]} == {"00", "01", "02"}


def test_a_gpu_that_was_always_busy_has_not_passed(fleet, healthy):
    fleet.add(healthy, "n1"), fleet.add(node_check("n2", **BUSY))
    judged = fleet.judge()
    assert (judged.code, host_results(judged)) == (1, {"n1": "passed", "n2": "not-measured"})


def test_a_run_that_did_not_finish_has_not_passed(fleet, healthy):
    fleet.add(healthy, "n1")
    path = fleet.add(healthy, "n2")
    document = json.loads(path.read_text())
    document["run"] |= {"cut_short": True, "unfinished": True}
    document["run"]["stages"][3]["state"] = "running"
    path.write_text(json.dumps(document))
    judged = fleet.judge()
    assert (judged.code, host_results(judged)) == (1, {"n1": "passed", "n2": "not-measured"})


def test_shares_of_a_node_add_up_and_are_not_counted(fleet, healthy):
    def share(serial, **settings):
        env = {"CUDA_VISIBLE_DEVICES": str(serial)}
        return node_check("n2", devices=serial, env=env, **settings)

    fleet.add(healthy, "n1"), fleet.add(share(0))
    fleet.judge("--expect-devices", 2).passes()
    fleet.add(share(1, **SLOW).passes()), fleet.add(share(0))
    fleet.judge("--expect-devices", 2).fault(4, "fail", "slow", 1)


def test_a_share_does_not_hide_a_gpu_that_is_missing(fleet):
    fleet.add(node_check("n1", gpus=3))
    fleet.add(node_check("n1", gpus=1, env={"CUDA_VISIBLE_DEVICES": "0"}))
    assert len(fleet.judge("--expect-devices", 3).passes().document["ranks"]) == 3
    fleet.judge("--expect-devices", 4).fault(1, "fail", "missing")


def test_a_gpu_that_has_gone_is_not_taken_from_an_older_run(fleet, healthy):
    fleet.add(healthy, "n1"), fleet.add(node_check("n1", gpus=1))
    fleet.judge("--expect-devices", 2).fault(1, "fail", "missing")


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (["--size", "4KiB"], {}),
        (["--min-time", 2], {}),
        ([], {"names": "Another GPU,Another GPU"}),
    ],
)
def test_only_like_measurements_are_compared(fleet, healthy, options, settings):
    fleet.add(healthy, "n1"), fleet.add(healthy, "n2")
    fleet.add(node_check("n3", *options, delays="0.02,0.02", **settings))
    fleet.judge().passes()


def test_a_run_s_own_limits_hold_for_it_alone(fleet, healthy):
    fleet.add(healthy, "n1"), fleet.add(node_check("n2", "--min-bandwidth", "triad=1GB/s"))
    assert set(findings(fleet.judge())) == {("n2", "fail", "slow")}
    fleet.judge("--min-bandwidth", "triad=1MB/s").passes()


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("saved/*.json")), ids=lambda path: path.stem)
def test_a_run_of_an_earlier_release_keeps_its_faults_in_a_fleet(fleet, healthy, path):
    fleet.add(healthy, "n1")
    (fleet.directory / "old.json").write_bytes(path.read_bytes())
    alone = Judged(run("judge", path, "--format", "json"))
    assert set(findings(alone)) <= set(findings(fleet.judge()))


def test_the_drain_list_has_slurm_s_name(fleet, tmp_path):
    def drained(*arguments, name):
        env = {"SLURMD_NODENAME": name, **environment(2, SLOW)}
        options = ["--only", "memory", *SMALL, "--format", "drain", "--output", tmp_path / "n.json"]
        return run("check", *options, *arguments, virtual_clock=True, env=env).out.split("\t")[0]

    assert drained("--host", "node7", name="pod-x") == "node7"
    assert drained(name="slurm7") == "slurm7"
    assert json.loads((tmp_path / "n.json").read_text())["ranks"][0]["host"] == os.uname().nodename
    outcome = run("judge", tmp_path / "n.json", "--expect-hosts", "slurm7", "--format", "drain")
    assert [line.split("\t")[0] for line in outcome.out.splitlines()] == ["slurm7"]


@pytest.mark.parametrize("name", ["", "a b", "-a", "n[1-2]", "n" * 65])
def test_a_wrong_name_for_the_host_is_refused(name):
    run("check", f"--host={name}").refused(2, "--host", "expected a name")


@pytest.mark.parametrize("defect", [{"copy_rates": each(4, 4e9, _2=1e9)}, {"island": 3}])
def test_ranks_stand_for_their_pair_devices_also_in_the_fleet_s_own_file(fleet, tmp_path, defect):
    links = ["--only", "memory,peer-links"]
    healthy = node_check("healthy", *links, gpus=4)
    alone = node_check("n3", *links, gpus=4, **defect)
    fleet.add(healthy, "n1"), fleet.add(healthy, "n2"), fleet.add(alone)
    judged = fleet.judge(f"--output={tmp_path}/fleet.json")
    assert "pair_devices" not in judged.document
    assert alone.faults and judged.blamed() == alone.blamed()
    (tmp_path / "n4.json").write_text(json.dumps(healthy.document))
    again = run("judge", tmp_path / "fleet.json", tmp_path / "n4.json", "--format", "json")
    assert Judged(again).blamed() == alone.blamed()


def test_a_fleet_s_old_peers_are_not_held_against_newer_runs(fleet, tmp_path):
    links = ["--only", "memory,peer-links"]
    fleet.add(node_check("n1", *links, gpus=4, island=1))
    fleet.judge(f"--output={tmp_path}/fleet.json").passes()
    newer = fleet.add(node_check("n1", *links, gpus=4, processes=1, culprit=3))
    outcome = run("judge", tmp_path / "fleet.json", newer, "--format", "drain")
    assert outcome.succeeded().out == ""


def test_the_text_of_several_benchmark_runs_lists_each_host(fleet):
    for host in "n1", "n2":
        arguments = ["-s", 1000, "-n", 3, "--host", host, "--format", "json"]
        fleet.add(Judged(run(*arguments, virtual_clock=True, env=environment(1, {}))))
    text = fleet.run().succeeded().out
    assert "Aggregate of 2 ranks" in text and " n1 " in text and " n2 " in text


def test_a_link_s_row_does_not_fail_the_gpu_that_only_lists_it():
    env = environment(3, {"delays": each(3, 0.01, _2=0.02)})
    options = ["--level", "quick", "--only", "memory,peer-links", *SMALL, "--csv"]
    outcome = run("check", *options, virtual_clock=True, env=env)
    assert {row["uuid"] for row in outcome.rows(part_result="failed")} == {"FAKE-2"}
