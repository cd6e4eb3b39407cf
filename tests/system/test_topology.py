"""The topo command, the files that it reads, and the benchmarks' choice of devices."""

import json
import os
import re
import sys

import pytest
from harness import FIXTURES, PROGRAM, ROOT, execute, fake, run, run_each
from hwloc_xml import card, host_bridge, machine, nvswitch, rates, switch

VOLTA = ROOT / "bench/topologies/dgx1_volta.txt"
SAVED = (FIXTURES / "topologies/five_gpus.txt").read_text()
PLAIN = re.sub("\033\\[.m", "", SAVED)
QUICK = ["-s", 1000, "-n", 2]


@pytest.fixture
def topo(tmp_path):
    """Runs topo on a file with this content."""

    def with_content(content, *arguments):
        path = tmp_path / "node"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("topo", "--topology", path, *arguments)

    return with_content


def column(outcome, name, **cells):
    return [row[name] for row in outcome.succeeded().rows(**cells)]


def parsed(outcome):
    if "no JSON" in outcome.err:
        pytest.skip("needs a build with JSON")
    return json.loads(outcome.succeeded().out)


def square(count, cell):
    """A matrix in which cell(a, b) joins each pair."""
    rows = [
        [f"GPU{a}", *("X" if a == b else cell(a, b) for b in range(count))] for a in range(count)
    ]
    return "\n".join(map("\t".join, [["", *(row[0] for row in rows)], *rows]))


@pytest.fixture(scope="module")
def volta():
    """The test back end's eight devices, wired like a DGX-1."""
    return fake(links=",".join(column(run("topo", "--topology", VOLTA, "--csv"), "score")))


def test_links_scores_and_affinities(topo):
    outcome = topo(SAVED, "--csv")
    assert column(outcome, "link", device=0) == ["X", "PIX", "NODE", "NV12", "SYS"]
    assert column(outcome, "score", device=3) == ["1200", "10", "10", "0", "30"]
    assert column(outcome, "cpus", peer=0) == ["0-15,32-47", "0-15,32-47", "", "16-31,48-63", ""]
    assert column(outcome, "numa_nodes", peer=0) == ["1", "1", "1", "0", ""]
    assert re.search(r"^GPU3 +1200 +10 +10 +0 +30 +1250$", topo(SAVED).out, re.M)


PASTES = {
    "plain": PLAIN,
    "expanded tabs": PLAIN.expandtabs(),
    "single spaces": "\n".join(" ".join(line.split()) for line in PLAIN.splitlines()),
    "indented": "".join("    " + line for line in SAVED.splitlines(keepends=True)),
    "indented by a tab": "".join("\t" + line for line in SAVED.splitlines(keepends=True)),
    "lost escapes": SAVED.replace("\033", ""),
    "shown escapes": SAVED.replace("\033", "^["),
    "windows": "\ufeff" + SAVED.replace("\n", "\r\n"),
    "through a terminal": SAVED.replace("\n", "\r\r\n"),
    "carriage returns": SAVED.replace("\n", "\r"),
    "web page": PLAIN.expandtabs().replace(" ", "\xa0"),
    "prompt": "\n\n\033[01;32mjosé@n17\033[00m:~$ nvidia-smi topo -m\n\n" + SAVED + "$ exit\n",
    "prose": "GPU0 is slow here:\n```\n" + PLAIN + "```\n",
    "double spaced": SAVED.replace("\n", "\n\n"),
    "only the GPUs": SAVED[: SAVED.index("\nNIC0")],
    "old name for SYS": SAVED.replace("SYS", "SOC"),
}


@pytest.mark.parametrize("paste", PASTES)
def test_matrix_as_people_paste_it(topo, paste):
    assert topo(PASTES[paste]).succeeded().out == topo(SAVED).out


@pytest.mark.parametrize(
    ("columns", "values", "cpus", "numa_nodes"),
    [
        ("CPU Affinity", "0-5", "0-5", ""),
        ("CPU Affinity", "", "", ""),
        ("CPU Affinity\tNUMA Affinity", "0-5\t\tN/A", "0-5", ""),
        ("CPU Affinity\tNUMA Affinity", "\t0-1", "", "0-1"),
        ("CPU Affinity\tNUMA Affinity", "7\t", "7", ""),
        ("CPU Affinity\tNUMA Affinity\tGPU NUMA ID", "0-71\t0\t\t1", "0-71", "0"),
        ("CPU Affinity\tNUMA Affinity\tGPU NUMA ID", "\t\t\t1", "", ""),
    ],
)
def test_affinity_columns_of_each_driver(topo, columns, values, cpus, numa_nodes):
    row = topo(f"\tGPU0\t{columns}\nGPU0\t X \t{values}\n", "--csv").succeeded().row()
    assert (row["cpus"], row["numa_nodes"]) == (cpus, numa_nodes)


def without(attribute):
    return re.sub(f' {attribute}="[^"]*"', "", machine(host_bridge(card(0))))


DAMAGE = {
    "missing rows": (PLAIN[: PLAIN.index("\nGPU3")], "line 4", "truncated", "GPU3"),
    "cut row": (PLAIN[: PLAIN.index("\tPHB")], "line 5", "truncated", "4 of 7"),
    "lost row": (re.sub("\nGPU2.*", "", PLAIN), "line 4", "expected GPU2"),
    "lost cell": (PLAIN.replace("\tPXB", "", 1), "line 2", "6 of 7"),
    "extra cell": (PLAIN.replace("\tPXB", "\tPXB\tPXB", 1), "line 2", "more cells"),
    "extra row": ("GPU0\nGPU0 X\nGPU1 SYS\n", "line 3", "no column"),
    "asymmetric": (PLAIN.replace("NV12", "NV1", 1), "line 5", "asymmetric", "NV12", "is NV1"),
    "unknown cell": ("\n" + PLAIN.replace("NODE", "FOO", 1), "line 3", "unknown cell 'FOO'"),
    "no links": (PLAIN.replace("NV4", "NV0"), "line 3", "'NV0'"),
    "too many links": (PLAIN.replace("NV4", "NV4294967297"), "line 3", "unknown cell"),
    "diagonal": (PLAIN.replace(" X ", "PIX", 1), "line 2", "X belongs in column 1"),
    "affinity": (PLAIN.replace("48-63", "48-6"), "line 5", "affinity"),
    "p2p": (square(2, lambda a, b: "CNS"), "line 2", "topo -p2p"),
    "renumbered": (PLAIN.replace("GPU1", "GPU7"), "line 1", "GPU7"),
    "no header": (PLAIN.split("\n", 1)[1], "no header"),
    "empty": ("", "no header"),
    "UTF-16": (PLAIN.encode("utf-16"), "UTF-8"),
    "65 devices": (square(65, lambda a, b: "SYS"), "line 1", "64 devices"),
    "cut XML": (machine(host_bridge(card(0)))[:-40], "can't read this XML"),
    "XML without a complete_cpuset": (without("complete_cpuset"), "can't read this XML"),
    "XML without a complete_nodeset": (without("complete_nodeset"), "can't read this XML"),
    "XML without GPUs": (machine(""), "no GPU"),
    "XML of 65 devices": (machine(host_bridge(*map(card, range(65)))), "64 devices"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_file_gets_the_line_and_the_cause(topo, damage):
    content, *words = DAMAGE[damage]
    topo(content).refused(2, "/node: ", *words)


def test_file_that_is_absent_or_too_large(topo, tmp_path):
    run("topo", "--topology", tmp_path / "absent").refused(2, "absent: No such file")
    run("topo", "--topology", tmp_path).refused(2, "Is a directory")
    topo(SAVED.ljust(2**24)).succeeded()
    topo(SAVED.ljust(2**24 + 1)).refused(2, "16 MiB")


def tree(driver="nvml", matrix=""):
    gpus = [card(number, driver) for number in range(6)]
    first = host_bridge(switch(switch(gpus[1], gpus[0]), gpus[2]), gpus[3]) + host_bridge(gpus[4])
    return machine(first, host_bridge(gpus[5], nvswitch(0), nvswitch(1)), matrix=matrix)


PCIE_FROM_0 = ["X", "PIX", "PXB", "PHB", "NODE", "SYS"]


def test_xml_gives_pcie_relations_and_identities(topo):
    outcome = topo(tree(), "--csv")
    assert column(outcome, "link", device=0) == PCIE_FROM_0
    last = outcome.row(device=5, peer=5)
    assert [last[key] for key in ["cpus", "numa_nodes", "pci_address", "name"]] == [
        "1",
        "1",
        "0000:a5:00.0",
        '\'=Model, "A"',
    ]
    assert topo(tree(), "--pick", 2, "--uuid").out == "u0,u1\n"
    assert (
        topo("\ufeff$ lstopo -.xml\r\n" + tree().replace("\n", "\r\n"), "--csv").out == outcome.out
    )


def test_xml_without_the_vendors_library_says_what_it_lacks(topo):
    outcome = topo(tree(driver=""), "--csv")
    assert column(outcome, "link", device=0) == PCIE_FROM_0
    assert "other than PCIe are unknown" in outcome.warnings[0]


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        ({(0, 1): 100_000, (0, 5): 25_000}, ["NV4+PIX", "NV1+SYS"]),
        ({(0, 1): 80_000}, ["NV4+PIX", "SYS"]),
        (
            {(0, 6): 75_000, (0, 7): 75_000, (1, 6): 150_000, (5, 7): 125_000},
            ["NV6+PIX", "NV5+SYS"],
        ),
        ({(0, 6): 900_000, (1, 6): 900_000}, ["NV18+PIX", "SYS"]),
    ],
)
def test_xml_counts_nvlinks_of_each_generation_and_through_switches(topo, links, expected):
    row = column(
        topo(tree(matrix=rates("NVLinkBandwidth", 6, 2, links)), "--csv"), "link", device=0
    )
    assert [row[1], row[5]] == expected


def test_xml_counts_xgmi_links(topo):
    content = tree("rsmi", rates("XGMIBandwidth", 6, 0, {(0, 4): 200_000}))
    assert topo(content, "--csv").row(device=4, peer=0)["link"] == "XGMI4+NODE"
    assert topo(content, "--pick", 2, "--uuid").out == "GPU-u0,GPU-u4\n"


def test_uuids_are_printed_as_the_runtime_takes_them_and_only_if_unique(topo):
    content = tree("rsmi").replace('"u0"', '"u0@a0"').replace('"u5"', '"u4@a5"')
    assert topo(content, "--pick", 2, "--uuid").out == "GPU-u0,GPU-u1\n"
    topo(content, "--pick", 1, "--require", 5, "--uuid").refused(2, "5 and 4 are both GPU-u4")


def test_json_and_files(topo, tmp_path):
    outcome = topo(tree(), "--format", "json", "--output", tmp_path / "again.txt")
    document = parsed(outcome)
    assert document["links"][0] == PCIE_FROM_0
    assert document["scores"][0] == [0, 50, 40, 30, 20, 10]
    assert document["devices"][5] == {
        "index": 5,
        "name": '=Model, "A"',
        "pci_address": "0000:a5:00.0",
        "uuid": "u5",
        "numa_nodes": "1",
        "cpus": "1",
    }
    again = json.loads(run("topo", "--topology", tmp_path / "again.txt", "--format", "json").out)
    assert (again["links"], again["devices"][5]["uuid"]) == (document["links"], None)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--pick 2", "0,3"),
        ("--pick 2 --policy FIRST", "0,1"),
        ("--pick 2 --free 5,4,0,2", "4,5"),
        ("--pick 4 --require 4", "4,5,6,7"),
        ("--pick 1 --free 0-2,7 --require=", "7"),
    ],
)
def test_pick_prints_only_the_devices(arguments, expected):
    outcome = run("topo", "--topology", VOLTA, *arguments.split()).succeeded()
    assert (outcome.out, outcome.err) == (expected + "\n", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--pick 9", "9 devices with 8 free"),
        ("--pick 1 --free=", "1 device with 0 free"),
        ("--pick 0", "from 1 to 64"),
        ("--pick 2 --free 1-7 --require 0", "device 0 is required but not free"),
        ("--pick 2 --require 1-3", "2 devices with 3 required"),
        ("--pick 1 --free 7,8", "no device 8"),
        ("--pick 1 --free 3-1", "device numbers"),
        ("--pick 1 --free 1,", "device numbers"),
        ("--pick 1 --require 64", "below 64"),
        ("--pick 1 --uuid", "UUID is unknown"),
        ("--pick 1 --csv", "only a list"),
        ("--output node.html", ".txt, .csv or .json"),
        ("--free 1", "--free needs --pick"),
        ("--backend cuda", "exclude each other"),
    ],
)
def test_request_that_cannot_be_met(arguments, cause):
    run("topo", "--topology", VOLTA, *arguments.split()).refused(2, cause)


def test_large_node_gets_a_heuristic_that_says_so(topo):
    outcome = topo(square(64, lambda a, b: "NV4" if a % 32 == b % 32 else "SYS"), "--pick", 2)
    assert outcome.succeeded().out == "0,32\n"
    assert "heuristic" in outcome.warnings[0]


def test_this_node_shows_the_visible_devices_in_their_order(volta):
    env = {**volta, "FAKE_DEVICES": "5,2,4,0"}
    assert column(run("topo", "--csv", env=env), "score", device=0) == ["0", "10", "150", "10"]
    assert run("topo", "--pick", 2, env=env).out == "0,2\n"
    assert run("topo", "--pick", 2, "--uuid", env=env).out == "FAKE-5,FAKE-4\n"


def test_hwloc_answers_first_and_the_back_end_adds_the_rest(volta, tmp_path):
    (tmp_path / "node.xml").write_text(tree())
    env = {**volta, "HWLOC_XMLFILE": str(tmp_path / "node.xml"), "FAKE_NEAR": "1,1,1,1,1,1,0"}
    outcome = run("topo", "--csv", env=env)
    assert column(outcome, "link", device=0)[2:7] == [
        "NV1+PXB",
        "NV2+PHB",
        "NV2+NODE",
        "SYS",
        "SYS",
    ]
    assert column(outcome, "numa_nodes", peer=0)[4:] == ["0", "1", "0", ""]

    outcome = run("topo", "--csv", env={**env, "FAKE_FAIL": "peer_link"})
    assert column(outcome, "link", device=0) == [*PCIE_FROM_0, "PCIe", "PCIe"]
    assert "unknown (injected failure)" in outcome.warnings[0]


def test_node_without_gpus_or_with_broken_ones():
    env = {**fake(devices=""), "CUDA_VISIBLE_DEVICES": ""}
    outcome = run("topo", env=env).succeeded()
    assert outcome.out.startswith("0 GPUs on ")
    assert "--topology FILE" in outcome.warnings[0]
    run("topo", "--pick", 1, env=env).refused(2, "0 free")
    run("topo", env=fake(fail="discover")).refused(1, "injected failure")


def landed(outcome):
    return [cell.split(":")[0] for cell in column(outcome, "device", function="Dot", scope="rank")]


def test_one_rank_takes_the_least_connected_device(volta):
    env = {**volta, "FAKE_DEVICES": "0,1,2,7"}
    assert landed(run(*QUICK, "--csv", env=env)) == ["3"]
    assert landed(run(*QUICK, "--csv", "--policy", "first", env=env)) == ["0"]
    assert landed(run(*QUICK, "--csv", "--device", 1, env=env)) == ["1"]


@pytest.mark.mpi
def test_ranks_land_on_the_chosen_devices_and_near_them(volta):
    low, high = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    env = {**volta, "FAKE_NEAR": f"{high},{high},{low},{high}"}
    document = parsed(run(*QUICK, "--format", "json", "--bind", "spread", ranks=3, env=env))
    assert [rank["uuid"] for rank in document["ranks"]] == ["FAKE-0", "FAKE-2", "FAKE-3"]
    assert [int(rank["cpus"]) for rank in document["ranks"]] == [high, low, high]
    assert re.search(r"devices 0,2,3 of the 8 .* score of 610", str(document["run"]["remarks"]))


@pytest.mark.mpi
def test_ranks_gather_around_one_that_names_its_device(volta):
    arguments = [*QUICK, "--csv"]
    assert landed(run_each((arguments, {}), ([*arguments, "--device", 4], {}), env=volta)) == [
        "7",
        "4",
    ]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_rank_that_its_launcher_bound_far_from_its_device_says_so():
    near, far = sorted(os.sched_getaffinity(0))[:2]
    env = fake(devices="0", near=near)

    def confined(*arguments):
        outcome = run(
            *QUICK, *arguments, env=env, preexec_fn=lambda: os.sched_setaffinity(0, [far])
        )
        return outcome.succeeded()

    outcome = confined("--csv")
    assert "CPUs far from the device" in outcome.row(function="Dot", scope="rank")["note"]
    assert f"near CPUs {near}" in outcome.err and "Use --bind spread" in outcome.err
    assert "far from" not in confined("--csv", "--bind", "spread").out


@pytest.fixture
def job_on_one_socket(tmp_path):
    """Each of three sockets has a GPU, and the job owns the first socket's CPU and memory."""
    sockets = [host_bridge(card(number)) for number in range(3)]
    (tmp_path / "job.xml").write_text(machine(*sockets, allowed=1))
    return {**fake(devices="0,1,2"), "HWLOC_XMLFILE": str(tmp_path / "job.xml")}


def test_sockets_outside_the_job_are_still_told_apart(job_on_one_socket):
    outcome = run("topo", "--csv", env=job_on_one_socket)
    assert column(outcome, "link", device=1) == ["SYS", "X", "SYS"]
    assert column(outcome, "cpus", peer=0) == ["0", "1", "2"]


def test_job_that_owns_no_cpu_near_its_device_says_so(job_on_one_socket):
    outcome = run(*QUICK, "--csv", "--device", 2, "--bind", "spread", env=job_on_one_socket)
    assert "CPUs far from the device" in column(outcome, "note", function="Dot", scope="rank")[0]
    (warning,) = (line for line in outcome.warnings if "near CPUs 2," in line)
    assert "ask the scheduler" in warning and "--bind spread" not in warning


def test_policy_benchmark_on_its_clearest_case():
    bench = ROOT / "bench"
    arguments = [bench / "topologies/rtx_bridged.txt", "--program", PROGRAM, "--seeds", 2]
    outcome = execute([sys.executable, bench / "policy.py", *arguments, "--jobs", 1000])
    assert (
        "| rtx_bridged | 2 | 90.0 | 90.0 | 200.0 | 122.2% | 3 / 0 / 5 |" in outcome.succeeded().out
    )
    assert "| 2 / 0 / 2 |" in outcome.out
