"""The stage `memtest`: on pretend GPUs, on the real host, and on made-up NUMA nodes."""

import json
import re

import pytest
from harness import needs_json, run
from judging import (
    ON_GPUS,
    SMALL,
    Judged,
    address,
    check,
    done,
    environment,
    planting,
    rank_rows,
    save_days,
    stages,
)
from test_numa_matrix import run_on

pytestmark = needs_json
mpi = pytest.mark.mpi

MEMORY = 80 * 10**9
MIB = 2**20
ONLY = ["--only", "memtest"]
ON_CPUS = ["check", *ONLY, "--backend", "openmp"]
TWO_NODES = "package:2 [numa(memory=64MiB)] core:2 pu:1"


def memtest(*arguments, **settings):
    return check(*ONLY, *ON_GPUS, *arguments, **{"memory": MEMORY, **settings})


def soak(*arguments, **settings):
    return memtest("--level", "soak", "--min-time", 10, *arguments, memtest_rates=3e12, **settings)


def shares(judged, kind="gpu"):
    parts = judged.document["parts"]
    return [part.get("percent_tested", 0) for part in parts if part["kind"] == kind]


def wrong_words(judged):
    return [word for row in judged.document["results"] for word in row.get("wrong_words", [])]


def found(judged):
    return [(word["offset"], int(word["wrong_bits"], 16)) for word in wrong_words(judged)]


class TestFaults:
    @pytest.mark.parametrize(
        ("share", "bit", "value", "offset"),
        [(0, 0, 0, 0), (0.5, 31, 1, MEMORY // 2), (1, 63, 0, MEMORY - 8), (1, 63, 1, MEMORY - 8)],
    )
    def test_a_stuck_bit_is_one_wrong_word(self, share, bit, value, offset):
        judged = memtest("--level", "quick", gpus=3, culprit=1, stuck_bit=f"{share},{bit},{value}")
        fault = judged.fault(3, "fail", "wrong-values", 1)
        assert found(judged) == [(offset, 1 << bit)] and fault["stage"] == "memtest"
        (word,) = wrong_words(judged)
        assert int(word["read"], 16) >> bit & 1 == value and word["read_again"] == word["read"]
        for text in ["1 wrong word ", hex(offset), word["expected"], word["read"], f"bit {bit} "]:
            assert text in fault["summary"]

    def test_aliased_addresses_are_both_listed(self):
        judged = memtest(alias="0.25,0.75")
        fault = judged.fault(3, "fail", "wrong-values", 0)
        assert [offset for offset, _ in found(judged)] == [MEMORY // 4, MEMORY // 4 * 3]
        assert "2 wrong words" in fault["summary"]
        assert sum(line.startswith("At offset") for line in fault["evidence"]) == 2

    def test_a_second_reading_tells_a_bad_cell_from_a_bad_read(self):
        (cell,), (read,) = (wrong_words(memtest(**{k: "0.5,7,3"})) for k in ["flip", "misread"])
        assert cell["read_again"] == cell["read"] != cell["expected"]
        assert read["read_again"] == read["expected"] != read["read"]

    def test_only_the_first_few_words_are_listed(self):
        judged = memtest(alias="0.1,0.2", flip="0.3,1,1", misread="0.4,1,1", stuck_bit="0.5,1,1")
        assert len(found(judged)) == 4 and re.search("at least [45] wrong words", judged.verdict)

    def test_a_soak_finds_a_late_flip_and_one_in_resting_data(self):
        soak().passes()
        late = soak(flip="0.9,5,150")
        late.fault(3, "fail", "wrong-values", 0)
        # Two readings test all memory. The third of a word in the first half ends its rest.
        rested = soak(flip="0.1,5,3")
        assert found(rested) == [(MEMORY // 10, 32)]
        assert not soak("--min-time", 1, flip="0.9,5,150").faults

    def test_a_failed_pass_is_a_broken_gpu(self):
        memtest(gpus=2, culprit=1, fail="memtest:4").fault(1, "fail", "broken", 1)

    def test_the_words_outweigh_other_wrong_values(self):
        settings = {"fault": "one-wrong:Triad", "stuck_bit": "0,2,1", "wrong_unit": 17}
        judged = check("--level", "quick", *SMALL, *ON_GPUS, **settings)
        fault = judged.fault(3, "fail", "wrong-values", 0)
        assert fault["stage"] == "memtest" and "multiprocessor 17" in " ".join(fault["evidence"])
        results = [stages(judged)[name]["result"] for name in ["memory", "memtest", "compute"]]
        assert results == ["failed"] * 3

    def test_only_a_test_of_as_much_memory_closes_the_fault(self, tmp_path):
        def drained(*runs):
            return run("report", "--format", "drain", *save_days(tmp_path, *runs)).succeeded().out

        bad = memtest(stuck_bit="0.99,0,1")
        assert address(0) in drained(bad, memtest("--size", "70GB", stuck_bit="0.99,0,1").passes())
        assert not drained(bad, memtest())
        assert not drained(memtest("--size", "1GB", stuck_bit="0,0,1"), memtest())


class TestCoverageOfGpus:
    def test_it_takes_all_free_memory_and_gives_it_back(self):
        judged = check("--level", "quick", "--only", "memtest,host-link", gpus=2, memory=256 * MIB)
        assert shares(judged.passes()) == [100, 100] and "host-link" in done(judged)

    def test_size_limits_it(self):
        assert shares(memtest("--size", "20GB", stuck_bit="0.25,0,1").passes()) == [25]
        memtest("--size", 20 * 10**9 + 8, stuck_bit="0.25,0,1").fault(3, "fail", "wrong-values", 0)

    def test_it_takes_what_it_cannot_get_at_once_in_pieces(self):
        judged = memtest(largest_allocation=9e9, stuck_bit="0.999,3,1")
        assert shares(judged) == [100] and found(judged) == [(MEMORY // 1000 * 999, 8)]

    def test_a_failed_allocation_is_less_coverage_and_no_fault(self):
        judged = memtest(gpus=2, culprit=1, fail="allocate:3", largest_allocation=MEMORY - 1)
        assert 99.9 < shares(judged.passes())[1] < shares(judged)[0] == 100

    @pytest.mark.parametrize("call", ["allocate", "memtest_begin"])
    def test_a_gpu_that_gives_no_memory_has_not_passed(self, call):
        judged = memtest(gpus=2, culprit=1, fail=call, error="out of memory").passes()
        assert shares(judged) == [100, 0]
        assert [part["result"] for part in judged.document["parts"][1:]] == [
            "passed",
            "not-measured",
        ]

    @pytest.mark.parametrize("call", ["allocate", "memtest_begin"])
    @pytest.mark.parametrize("host", [ON_GPUS, []])
    def test_nor_has_the_only_gpu(self, tmp_path, call, host):
        live = check(*ONLY, *SMALL, *host, fail=call, error="out of memory")
        save_days(tmp_path, live)
        for judged in live, Judged(run("judge", tmp_path, "--format", "json")):
            gpus = [part["result"] for part in judged.document["parts"] if part["kind"] == "gpu"]
            assert (gpus, judged.faults) == (["not-measured"], [])
            assert stages(judged)["memtest"]["result"] == "not-measured"

    def test_any_other_error_at_the_start_is_a_broken_gpu(self):
        memtest(gpus=2, culprit=1, fail="memtest_begin").fault(1, "fail", "broken", 1)

    def test_wrong_words_outlive_a_later_error(self):
        judged = memtest(stuck_bit="0.25,0,1", fail="memtest:8")
        assert {fault["cause"] for fault in judged.faults} == {"broken", "wrong-values"}
        assert found(judged) == [(MEMORY // 4, 1)]

    @mpi
    @pytest.mark.parametrize(
        ("level", "each"), [([], 6 * 2**30), (["--level", "soak", "-n", 3], 0.95 * MEMORY / 2)]
    )
    def test_a_shared_gpu_gets_the_size_of_the_arrays(self, level, each):
        judged = memtest("--share-devices", *level, ranks=2).passes()
        sizes = [row["tested_bytes"] for row in rank_rows(judged, "memtest")]
        assert sizes == [pytest.approx(each)] * 2
        assert shares(judged) == [pytest.approx(200 * each / MEMORY)]

    def test_memory_that_is_the_hosts_is_tested_once_as_the_hosts(self):
        judged = check(*ONLY, *SMALL, apu=1).passes()
        assert shares(judged) == [0] and shares(judged, "memory")[0] > 0
        assert "is the host's" in stages(memtest(apu=1))["memtest"]["reason"]

    def test_its_speed_is_not_judged(self, tmp_path):
        (baseline,) = save_days(tmp_path, memtest(gpus=2, memtest_rates="3e12,3e12"))
        judged = memtest("--baseline", baseline, gpus=2, memtest_rates="3e12,1e12")
        assert judged.passes().verdict == "valid"


class TestHost:
    @pytest.mark.parametrize(
        ("options", "tested"),
        [([], True), (["--level", "quick"], False), (ON_GPUS, False), (["--bind", "none"], False)],
    )
    def test_what_leaves_the_host_out(self, options, tested):
        judged = check(*ONLY, *SMALL, *options).passes()
        assert bool(shares(judged, "memory")) == tested and shares(judged)[0] > 0

    @pytest.mark.parametrize("ranks", [None, pytest.param(4, marks=mpi)])
    @pytest.mark.parametrize(
        ("options", "percent"),
        [([], 25), (["--level", "soak", "-n", 3], 80), (["--size", "4MiB"], 6.25)],
    )
    def test_each_numa_node_gives_its_share(self, ranks, options, percent):
        judged = Judged(run_on(TWO_NODES, *ON_CPUS, *options, "--format", "json", ranks=ranks))
        assert shares(judged.passes(), "memory") == [pytest.approx(percent, rel=1e-5)] * 2

    @mpi
    def test_independent_ranks_divide_the_share(self, tmp_path):
        options = ["--independent", "--level", "soak", "-n", 2, "--output", tmp_path / "run.json"]
        machine = "package:1 [numa(memory=64MiB)] core:4 pu:1"
        run_on(machine, *ON_CPUS, *options, ranks=4).succeeded()
        parts = [json.loads(path.read_text())["parts"][-1] for path in tmp_path.iterdir()]
        assert [part["percent_tested"] for part in parts] == [pytest.approx(20, rel=1e-5)] * 4

    def test_a_node_without_cpus_is_tested_from_those_near_it(self):
        machine = "package:2 [numa(memory=8MiB indexes=0,2,1,3)] [numa(memory=8MiB)] core:2 pu:1"
        rows = run_on(machine, *ON_CPUS, "--csv").succeeded().rows(scope="rank", status="ok")
        cells = [row["function"].split("/")[1] for row in rows]
        assert cells == ["0-0", "0-2", "1-1", "1-3"]

    def test_pages_on_another_node_do_not_count(self):
        judged = Judged(run_on(TWO_NODES, *ON_CPUS, "--format", "json", misplace=1))
        assert shares(judged, "memory") == [25, 0]
        assert judged.document["parts"][-1]["result"] == "not-measured"

    def test_a_large_size_is_announced(self):
        machine = "package:2 [numa(memory=2560MiB)] core:2 pu:1"
        outcome = run_on(machine, *ON_CPUS, refuse=0)
        assert re.search(r"Testing up to 1\.34 GB of the memory of \S", outcome.err)
        assert "Testing" not in run_on(TWO_NODES, *ON_CPUS).err

    @pytest.mark.parametrize("reading", [1, 2, 3, 9])
    def test_a_real_flip_in_a_soak_names_the_numa_node(self, tmp_path, reading):
        env = planting(tmp_path, "openmp", flip=f"40000,62,{reading}")
        options = ["--level", "soak", "-n", 20, "--size", MIB, "--format", "json"]
        judged = Judged(run(*ON_CPUS, *options, env=env))
        fault = judged.fault(3, "fail", "wrong-values")
        assert found(judged) == [(40000, 1 << 62)]
        assert "the memory of NUMA node" in fault["summary"] and "module" in fault["action"]


def test_every_output_has_the_share_and_the_text_has_the_words(tmp_path):
    files = [word for end in ["csv", "prom"] for word in ["--output", tmp_path / f"run.{end}"]]
    env = environment(2, {"memory": MEMORY, "alias": "0,0.1", "culprit": 1})
    text = run("check", *ONLY, *ON_GPUS, "--size", "20GB", *files, env=env).out
    assert "Memory tested bit for bit: 25.0% of each of 2 GPUs; none of any NUMA node" in text
    assert re.findall(r"^  At offset (\w+)", text, re.MULTILINE) == ["0x0", hex(MEMORY // 10)]
    assert re.search(r"^memtest,.*,rank,.*,25\.00,$", (tmp_path / "run.csv").read_text(), re.M)
    ratios = re.findall(r"tested_ratio\{.*\} (.*)", (tmp_path / "run.prom").read_text())
    assert ratios == ["0.25", "0.25"]

    env = environment(2, {"fail": "allocate", "culprit": 1})
    text = run("check", *ONLY, *ON_GPUS, env=env).out
    assert f"up to 100.0% of each of 2 GPUs, but 0% of GPU {address(1)}" in text
