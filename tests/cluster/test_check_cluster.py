"""`check` on six hosts."""

import json

import pytest
from harness import MPI, execute, fake, run

pytestmark = pytest.mark.skipif(MPI != "openmpi", reason="MPICH takes these hosts for one node")

HEALTHY = {"devices": "0,1", "delays": "0.01,0.01", "copy_rates": "4e9,4e9"}


def check(hosts, tmp_path, **own_settings):
    """The exit code, the drain list and the saved run."""
    saved = tmp_path / "check.json"
    env_of = {name: fake(**settings) for name, settings in own_settings.items()}
    arguments = ["check", "--size", "8KiB", "--format", "drain", "--output", saved]
    command = hosts.launch([2] * 6, *arguments, virtual_clock=True, env_of=env_of)
    outcome = execute(command, env=fake(**HEALTHY))
    assert run("report", "--format", "drain", saved).out == outcome.out
    drained = [line.split("\t")[0] for line in outcome.out.splitlines()]
    return outcome.code, drained, json.loads(saved.read_text())["run"]


def test_a_healthy_cluster_passes(hosts, tmp_path):
    code, drained, saved = check(hosts, tmp_path)
    assert (code, drained, saved["faults"]) == (0, [], [])
    # These hosts have no card for RDMA.
    assert [stage["name"] for stage in saved["stages"] if stage["state"] != "done"] == ["loopback"]
    assert any("the network has no floor" in note for note in saved["unchecked"])


def test_five_faults_drain_five_hosts(hosts, tmp_path):
    code, drained, saved = check(
        hosts,
        tmp_path,
        h1={"delays": "0.01,0.0112"},
        h2={"ecc": "0,2", "culprit": 0},
        h4={"devices": "0"},
        h5={"pcie": "4,2", "copy_rates": "4e9,1e9", "culprit": 1},
        h6={"fault": "skip:Add", "culprit": 0},
    )
    assert sorted((f["host"], f["cause"], f["stage"], f["severity"]) for f in saved["faults"]) == [
        ("h1", "slow", "memory", "fail"),
        ("h2", "ecc", "health", "fail"),
        ("h4", "missing", "inventory", "fail"),
        ("h5", "pcie-link", "host-link", "fail"),
        ("h6", "wrong-values", "memory", "fail"),
    ]
    assert (code, drained) == (3, ["h1", "h2", "h4", "h5", "h6"])


def test_each_fault_of_a_gpu_is_one_record_whatever_stages_show_it(hosts, tmp_path):
    code, drained, saved = check(
        hosts,
        tmp_path,
        h1={"processes": 1, "culprit": 0},
        h2={"fail": "open:1", "culprit": 0},
        h3={"copy_fault": "corrupt", "culprit": 1},
        h4={"copy_rates": "1e9,4e9"},
    )
    found = sorted((f["host"], f["cause"]) for f in saved["faults"])
    assert found == [("h1", "busy"), ("h2", "broken"), ("h3", "wrong-values"), ("h4", "slow")]
    assert (code, drained) == (3, ["h2", "h3", "h4"])


def test_the_inventory_warns_of_a_node_that_differs(hosts, tmp_path):
    odd = {"h2": {"vbios": "0.9"}, "h3": {"driver": "0.9"}, "h4": {"power_limit": 500}}
    code, drained, saved = check(hosts, tmp_path, **odd, h5={"memory": 2e9})
    found = sorted((f["host"], f["cause"], f["severity"]) for f in saved["faults"])
    assert found == [(host, "setup", "warn") for host in ["h2", "h3", "h4", "h5"]]
    assert (code, drained) == (0, [])
