"""The stage `compute`, and how a soak divides its time, on pretend GPUs."""

import pytest
from harness import fake, needs_json, run
from judging import (
    ON_GPUS,
    SMALL,
    Judged,
    address,
    check,
    each,
    environment,
    quick,
    rank_rows,
    save_days,
    stages,
)

pytestmark = needs_json

RATE = 6e14


def compute(*arguments, **settings):
    return quick("--only", "compute", *arguments, **settings)


def one_at(share, *arguments, **settings):
    return compute(*arguments, gpus=3, compute_rates=each(3, RATE, _1=share * RATE), **settings)


def soak(*arguments, **settings):
    rates = {"delays": 0.05, "memtest_rates": 1e6}
    return check("--level", "soak", *SMALL, *ON_GPUS, *arguments, **rates, **settings)


def results(judged):
    return [part["result"] for part in judged.document["parts"] if part["kind"] == "gpu"]


class TestResults:
    def test_a_wrong_result_names_its_multiprocessor(self):
        fault = compute(gpus=3, culprit=2, wrong_unit=17).fault(3, "fail", "wrong-values", 2)
        assert "multiprocessor 17 computed 6 wrong" in fault["summary"]
        assert fault["stage"] == "compute"
        assert "all 132 multiprocessors" in compute(wrong_unit="all").verdict

    def test_one_wrong_result_in_the_last_iteration_is_enough(self):
        assert "computed 1 wrong" in compute(wrong_unit=3, wrong_unit_from=6).verdict
        compute(wrong_unit=3, wrong_unit_from=7).passes()

    def test_a_multiprocessor_that_got_no_work_has_not_passed(self):
        judged = compute(gpus=2, culprit=1, idle_unit=5)
        assert results(judged) == ["passed", "not-measured"]
        assert f"1 multiprocessor of GPU {address(1)}" in judged.verdict

    def test_it_is_skipped_with_a_reason_where_there_are_no_matrix_units(self):
        judged = quick(no_matrix_units=1).passes()
        assert stages(judged)["compute"]["reason"] == "this GPU has no matrix units"
        assert results(judged) == ["passed"]
        on_cpus = Judged(run("check", *SMALL, "--format", "json", env=fake(devices="")))
        assert stages(on_cpus)["compute"]["reason"] == "the job has no GPUs"

    @pytest.mark.parametrize("call", ["prepare", "start:3", "finish:3"])
    def test_an_error_is_a_broken_gpu(self, call):
        compute(gpus=2, culprit=1, fail=f"compute_{call}").fault(1, "fail", "broken", 1)

    def test_a_soak_closes_the_fault_but_only_a_soak_closes_a_soaks(self, tmp_path):
        def drained(*runs):
            return run("report", "--format", "drain", *save_days(tmp_path, *runs)).succeeded().out

        both = ["--only", "memtest,compute", "--min-time", 10]
        assert drained(compute(wrong_unit=3), quick("--skip", "compute"))
        assert not drained(compute(wrong_unit=3), soak(*both))
        assert drained(soak(*both, wrong_unit=3), compute("--min-time", 10))
        assert not drained(soak(*both, wrong_unit=3), soak(*both))


class TestRate:
    def test_ten_percent_under_the_group_warns_and_25_fails(self):
        one_at(0.91).passes()
        one_at(0.89).fault(0, "warn", "slow", 1)
        one_at(0.76).fault(0, "warn", "slow", 1)
        fault = one_at(0.74).fault(4, "fail", "slow", 1)
        assert fault["unit"] == "flop/s" and "444.0 TFLOP/s" in fault["summary"]
        assert fault["required"] == pytest.approx(0.75 * RATE)

    def test_the_standard_level_takes_two_seconds_and_measures_a_slow_gpu_alone(self):
        assert 2 <= stages(check("--only", "compute"))["compute"]["seconds"] < 2.3
        slow = check("--only", "compute", gpus=3, compute_rates=each(3, RATE, _1=RATE / 2))
        assert "measured again alone" in slow.fault(4, "fail", "slow", 1)["summary"]

    def test_the_same_holds_against_a_baseline(self, tmp_path):
        (baseline,) = save_days(tmp_path, compute())

        def at(share):
            return compute("--baseline", baseline, compute_rates=share * RATE)

        at(0.91).passes()
        at(0.89).fault(0, "warn", "slow", 0)
        at(0.76).fault(0, "warn", "slow", 0)
        at(0.74).fault(4, "fail", "slow", 0)

    def test_limits_for_bandwidths_do_not_tighten_it(self):
        one_at(0.91, "--max-deviation", 2).passes()
        one_at(0.74, "--max-deviation", 2).fault(4, "fail", "slow", 1)
        one_at(0.74, "--max-deviation", 30).fault(0, "warn", "slow", 1)
        floors = ["--min-bandwidth", "*=1B/s", "--min-bandwidth", 1]
        judged = quick(*floors, names="NVIDIA H100 80GB HBM3", compute_rates=1e12).passes()
        assert "floor_bytes_per_sec" not in rank_rows(judged, "matrices")[0]

    def test_a_narrow_host_link_does_not_explain_it(self):
        rates = {"compute_rates": each(3, RATE, _1=RATE / 2), "pcie": "3,8", "culprit": 1}
        assert [cause for cause, *_ in quick(gpus=3, **rates).blamed()] == ["pcie-link", "slow"]

    def test_no_output_takes_operations_for_bytes(self, tmp_path):
        path = tmp_path / "run.prom"
        options = ["--level", "quick", "--only", "compute", "--csv", "--output", path]
        row = run("check", *options, env=environment(1, {})).row(scope="rank")
        assert (row["max_mbytes_per_sec"], float(row["max_flops_per_sec"])) == ("", RATE)
        assert "flops_per_second" in path.read_text() and "bandwidth" not in path.read_text()
        (saved,) = rank_rows(compute(), "matrices")
        assert (saved["bytes"], saved["max_flops_per_sec"]) == (None, pytest.approx(RATE))

    def test_a_baseline_from_before_these_stages_is_no_error(self, tmp_path):
        old = quick("--skip", "memtest,compute")
        old.document["run"]["stages"] = [
            stage for name, stage in stages(old).items() if name not in ["memtest", "compute"]
        ]
        (baseline,) = save_days(tmp_path, old)
        quick("--baseline", baseline).passes()
        compute("--baseline", baseline).passes()
        quick("--baseline", baseline, delays=0.02).fault(4, "fail", "slow", 0)


class TestSensors:
    def test_they_are_read(self):
        health = compute(celsius=77).document["ranks"][0]["health"]
        names = ["highest_watts", "highest_celsius", "highest_memory_celsius", "lowest_clock_mhz"]
        assert [health[name] for name in names] == [650, 77, 50, 1800]

    @pytest.mark.parametrize("stage", ["memory", "memtest", "compute"])
    def test_the_power_cap_is_normal_in_the_two_tests_and_heat_is_not(self, stage):
        judged = quick("--only", f"health,{stage}", throttle="power").passes()
        assert ("throttled by power" in judged.outcome.err) == (stage == "memory")
        quick("--only", f"health,{stage}", throttle="power,heat").fault(0, "warn", "thermal", 0)


class TestUntriedKernel:
    def test_wrong_results_only_warn_until_a_like_gpu_passes(self):
        alone = compute(untried=1, wrong_unit=3)
        assert "untried" in alone.fault(0, "warn", "wrong-values", 0)["summary"]
        assert results(alone) == ["not-measured"]
        assert {f["severity"] for f in compute(gpus=2, untried=1, wrong_unit=3).faults} == {"warn"}
        one_of_two = {"gpus": 2, "untried": 1, "wrong_unit": 3, "culprit": 1}
        compute(**one_of_two).fault(3, "fail", "wrong-values", 1)
        compute(**one_of_two, names="A,B").fault(0, "warn", "wrong-values", 1)

    @pytest.mark.parametrize(("manner", "cause"), [({}, "broken"), ({"fail_by": "hang"}, "hung")])
    def test_so_do_errors_and_hangs(self, manner, cause):
        settings = {"untried": 1, "fail": "compute_prepare", **manner}
        alone = compute("--timeout", 1, **settings)
        assert (alone.code, [(f["severity"], f["cause"]) for f in alone.faults]) == (
            1,
            [("warn", cause)],
        )
        compute("--timeout", 1, gpus=2, culprit=1, **settings).fault(1, "fail", cause, 1)

    def test_so_does_a_low_rate(self, tmp_path):
        (baseline,) = save_days(tmp_path, compute(untried=1))
        slow = compute("--baseline", baseline, untried=1, compute_rates=RATE / 2)
        slow.fault(0, "warn", "slow", 0)
        one_at(0.5, untried=1).fault(4, "fail", "slow", 1)

    def test_wrong_words_beside_it_still_fail(self):
        judged = soak("--only", "memtest,compute", "-n", 3, untried=1, flip="0,1,12")
        assert judged.fault(3, "fail", "wrong-values", 0)["stage"] == "compute"


class TestSoak:
    @pytest.mark.parametrize(
        ("skipped", "seconds"),
        [([], [20, 20, 20]), (["memory"], [0, 30, 30]), (["memtest", "compute"], [60, 0, 0])],
    )
    def test_the_chosen_stages_share_the_time(self, skipped, seconds):
        judged = soak("--min-time", 60, "--skip", ",".join([*skipped, "host-link"])).passes()
        taken = [stages(judged)[name]["seconds"] or 0 for name in ["memory", "memtest", "compute"]]
        assert taken == pytest.approx(seconds, rel=0.1)

    def test_without_gpus_the_hosts_memory_gets_the_time(self):
        options = ["--level", "soak", "--only", "memtest,compute", "--min-time", 1, *SMALL]
        judged = Judged(run("check", *options, "--format", "json", env=fake(devices="")))
        assert stages(judged.passes())["memtest"]["seconds"] >= 1

    def test_the_memory_test_runs_beside_the_matrices_if_it_is_chosen(self):
        both = soak("--only", "memtest,compute", "--min-time", 10, stuck_bit="0,9,1", wrong_unit=4)
        (row,) = rank_rows(both, "matrices+memtest")
        assert row["wrong_words"][0]["offset"] == 0 and "multiprocessor 4" in row["note"]
        assert rank_rows(soak("--only", "compute", "-n", 3, stuck_bit="0,9,1").passes(), "matrices")

    def test_the_memory_test_does_not_hide_matrices_that_hang(self):
        never_done = {"compute_rates": f"{RATE},1", "fail": "compute_finish", "fail_by": "hang"}
        options = ["--only", "memtest,compute", "-n", 2, "--timeout", 2]
        soak(*options, gpus=2, culprit=1, **never_done).fault(1, "fail", "hung", 1)
