"""Machines that operators have reported: faulty ones that agree with themselves, and healthy ones
that only look odd."""

import json

import pytest
from fleets import Fleet, findings, node_check
from harness import BUILD, PROGRAM, execute, needs_json, on_virtual_clock
from hwloc_xml import cpu_machine
from judging import SMALL, Judged, address, each, quick
from replay import Node, needs_namespaces

pytestmark = needs_json
SXM, PCIE = "NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe"


def severities(judged):
    return {(fault["severity"], fault["cause"]) for fault in judged.faults}


@pytest.mark.parametrize(
    ("model", "gpus", "settings", "expected"),
    [
        (SXM, 2, {"nvlinks": 18}, None),
        (SXM, 2, {"nvlinks": 17}, "fail"),
        (SXM, 2, {"nvlinks": 0}, "fail"),
        (SXM, 1, {"nvlinks": 0}, None),
        (PCIE, 2, {"nvlinks": 0}, None),
        ("NVIDIA H800", 2, {"nvlinks": 8}, None),
    ],
)
def test_an_sxm_model_has_all_its_nvlinks(model, gpus, settings, expected):
    judged = quick("--only", "health", gpus=gpus, names=each(gpus, model), **settings)
    assert severities(judged) == ({(expected, "peer-link")} if expected else set())


def test_no_nvlinks_only_warn_in_a_virtual_machine():
    """Only the first of these GPUs is on bus 0, where a hypervisor puts them."""
    judged = quick("--only", "health", gpus=2, names=each(2, SXM), nvlinks=0, first_bus=0)
    found = {(fault["pci_address"], fault["severity"]) for fault in judged.faults}
    assert found == {("0000:00:00.0", "warn"), ("0000:01:00.0", "fail")}


@pytest.mark.parametrize(("odd", "severity"), [({"pcie": "5,8"}, "warn"), ({}, "fail")])
def test_a_narrow_link_in_a_virtual_machine_fails_only_if_others_are_wider(tmp_path, odd, severity):
    fleet = Fleet(tmp_path)
    fleet.add(node_check("n1", "--only", "host-link", gpus=1, first_bus=0, pcie="5,8"))
    fleet.add(node_check("n2", "--only", "host-link", gpus=1, first_bus=0, **odd))
    assert findings(fleet.judge())[0] == ("n1", severity, "pcie-link")


@needs_namespaces
@pytest.mark.parametrize(("uplink", "code"), [("32.0", 4), ("16.0", 0)])
def test_the_floor_of_a_host_link_needs_fast_bridges(tmp_path, uplink, code):
    node = Node(tmp_path, gpus=1)
    node.write(f"{node.pci_directory(address(0))}/../max_link_speed", f"{uplink} GT/s PCIe\n")
    settings = {"names": SXM, "memory": 2**20, "copy_rates": 14e9}
    assert node.check("--only", "host-link", "--size", "64KiB", **settings).code == code


@pytest.mark.parametrize("reason", ["setting", "power"])
def test_a_low_clock_warns_unless_all_gpus_have_it(reason):
    quick("--only", "health,memory", gpus=4, throttle=reason).passes()
    quick("--only", "health,memory", gpus=4, throttle=reason, culprit=2).fault(
        0, "warn", "setup", 2
    )


@pytest.mark.parametrize(("readings", "code"), [(1, 0), (9999, 4)])
def test_a_hardware_slowdown_must_last(readings, code):
    judged = quick("--only", "health,memory", throttle="hardware", throttle_until=readings)
    assert judged.code == code


@pytest.mark.parametrize(("names", "hosts"), [("A,B", ["n3"]), ("B,B", [])])
def test_a_gpu_of_another_model_warns_but_another_kind_of_node_does_not(tmp_path, names, hosts):
    fleet = Fleet(tmp_path)
    usual = node_check("usual", "--only", "inventory,memory", names="A,A")
    fleet.add(usual, "n1"), fleet.add(usual, "n2")
    fleet.add(node_check("n3", "--only", "inventory,memory", names=names))
    assert findings(fleet.judge()) == [(host, "warn", "setup") for host in hosts]


def cpu_check(*arguments, **env):
    """On the CPUs that hwloc's variables describe."""
    command = on_virtual_clock(PROGRAM, "check", "--backend", "openmp", "--level", "quick", *SMALL)
    command[1] += f" {BUILD}/tests/libpretend_numa.so"
    env = {"HWLOC_THISSYSTEM": "0", **{name: str(value) for name, value in env.items()}}
    return Judged(execute([*command, "--host=usual", *arguments, "--format", "json"], env=env))


def fact_of(document, name):
    return next(fact for fact in document["facts"] if fact["name"] == name)


class TestNodesWithoutGpus:
    @pytest.fixture(scope="class")
    def usual(self):
        machine = "package:1 [numa(memory=8GB)] core:8 pu:1"
        return cpu_check("--only", "inventory,memory", "-n", 8, HWLOC_SYNTHETIC=machine).passes()

    @staticmethod
    def judge(tmp_path, usual, change):
        """The third node has half the rate of the others."""
        fleet = Fleet(tmp_path)
        for host in "n1", "n2", "n3":
            path = fleet.add(usual, host)
            document = json.loads(path.read_text())
            for row in document["results"]:
                times = [key for key in row if key.endswith("_runtime")]
                row |= dict.fromkeys(times, 2e-3 if host == "n3" else 1e-3) | {"disturbed": False}
            document["facts"] = [f for f in document["facts"] if f["name"] != "CPU quota"]
            if host == "n3":
                change(document)
            path.write_text(json.dumps(document))
        return fleet.judge()

    @pytest.mark.parametrize(("memory", "code"), [(1, 4), (0.5, 0)])
    def test_a_node_that_has_lost_cores_is_compared_but_a_smaller_kind_is_not(
        self, tmp_path, usual, memory, code
    ):
        def lose_cores(document):
            fact_of(document, "cores")["value"] = document["ranks"][0]["threads"] = 6
            fact_of(document, "memory")["value"] *= memory

        judged = self.judge(tmp_path, usual, lose_cores)
        assert judged.code == code and ("n3", "warn", "setup") in findings(judged)

    @pytest.mark.parametrize(("cpus", "code"), [(2, 0), (8, 4)])
    def test_cpus_that_a_quota_holds_back_are_not_judged(self, tmp_path, usual, cpus, code):
        quota = {"node": 0, "owner": "host", "name": "CPU quota", "value": cpus}
        judged = self.judge(tmp_path, usual, lambda document: document["facts"].append(quota))
        notes = " ".join(judged.document["run"]["unchecked"])
        assert (judged.code, "quota" in notes) == (code, code == 0)

    @pytest.mark.parametrize("second", [2**33, 0])
    def test_cores_without_memory_warn(self, tmp_path, second):
        before, between, after = cpu_machine([2, 2]).split('type="NUMANode"')
        node = 'type="NUMANode" local_memory="{}"'.format
        (tmp_path / "node.xml").write_text(before + node(2**33) + between + node(second) + after)
        judged = cpu_check("--only", "inventory,memory", HWLOC_XMLFILE=tmp_path / "node.xml")
        assert severities(judged) == (set() if second else {("warn", "setup")})

    @pytest.mark.parametrize("limit", [{}, {"OMP_NUM_THREADS": 1}])
    def test_a_socket_that_no_thread_has_measured_has_not_passed(self, limit):
        machine = "package:2 [numa(memory=8GB)] core:2 pu:1"
        judged = cpu_check("--only", "host-memory", "-n", 2, HWLOC_SYNTHETIC=machine, **limit)
        memory = [part["result"] for part in judged.document["parts"] if part["kind"] == "memory"]
        assert sorted(memory) == ["not-measured" if limit else "passed", "passed"]
