"""`check` on one node, with pretend GPUs on the virtual clock."""

import json

import pytest
from harness import fake, needs_json, run
from judging import (
    ON_GPUS,
    SMALL,
    Judged,
    address,
    check,
    done,
    each,
    environment,
    quick,
    rank_rows,
    stages,
)

pytestmark = needs_json
mpi = pytest.mark.mpi

STAGES = """inventory health memory memtest compute host-link peer-links host-memory loopback
    network allreduce""".split()
H100, MI300X = "NVIDIA H100 80GB HBM3", "AMD Instinct MI300X"
MIB = 2**20


def at_rate(name, gigabytes, *arguments, size=MIB, **settings):
    """One card of that model, whose Triad has that rate. Its memory is small, to match the size."""
    settings = {"names": name, "memory": 16 * MIB, "delays": 3 * size / gigabytes / 1e9, **settings}
    return check("--level", "quick", "--only", "memory", "--size", size, *arguments, **settings)


class TestStages:
    def test_a_healthy_node_passes_all_that_apply(self):
        judged = check(*SMALL, gpus=4).passes()
        assert list(stages(judged)) == STAGES and done(judged) == STAGES[:8]
        assert stages(judged)["network"]["reason"] == "the job has only one node"
        assert [rank["pci_address"] for rank in judged.document["ranks"]] == [
            address(n) for n in range(4)
        ]
        assert {row["stage"] for row in judged.document["results"] if "stage" in row} == set(
            STAGES[2:8]
        )
        assert "Checking peer-links" in judged.outcome.err

    def test_a_node_without_gpus_is_checked(self):
        judged = Judged(run("check", *SMALL, "--format", "json", env=fake(devices=""))).passes()
        assert done(judged) == ["inventory", "memory", "memtest", "host-memory"]
        assert stages(judged)["host-link"]["reason"] == "the job has no GPUs"

    def test_it_does_not_start_mpi_without_a_launcher(self):
        broken_mpi = {"OMPI_MCA_pml": "none-such", "PMI_PORT": "none-such", **environment(2, {})}
        run(
            "check", "--level", "quick", *SMALL, *ON_GPUS, env=broken_mpi, virtual_clock=True
        ).succeeded()
        run("check", "--list", env=broken_mpi).succeeded()
        run("check", "--level", "long", env=broken_mpi).refused(2, "quick")

    @mpi
    def test_under_a_launcher_it_gives_the_same_rows(self):
        def rates(judged):
            return [
                (r["function"], r["rank"], round((r["max_bytes_per_sec"] or 0) / 1e4))
                for r in judged.document["results"]
                if r["scope"] == "rank"
            ]

        assert rates(quick(gpus=3, ranks=3).passes()) == rates(quick(gpus=3).passes())

    def test_only_and_skip_choose_the_stages(self):
        assert done(
            check(*SMALL, "--only", "memory,health", "--only", "host-link", "--skip", "health")
        ) == ["memory", "host-link"]
        quick("--skip", "health", ecc="0,3").passes()
        quick(ecc="0,3").fault(4, "fail", "ecc", 0)
        assert "only one node" in check("--only", "network").outcome.message

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            (["--only", "disk"], "host-link"),
            (["--only", "memory", "--skip", "memory"], "no stage"),
            (["--size", 100], "at least 4KiB"),
            (["--baseline", "/nonexistent.json"], "/nonexistent.json"),
            (["--device", 5], "--device 5"),
        ],
    )
    def test_wrong_usage_is_refused(self, arguments, words):
        run("check", *arguments, env=environment(2, {})).refused(2, words)

    def test_a_stage_that_cannot_run_does_not_stop_the_others_or_blame_the_node(self):
        judged = check("--size", "1MiB", *ON_GPUS, memory=2.5 * MIB)
        assert (judged.code, judged.faults) == (1, [])
        assert "the stage memory could not run" in judged.verdict and "--size" in judged.verdict
        assert "host-link" in done(judged)

    def test_quick_takes_as_long_for_eight_gpus_as_for_one(self):
        one, eight = (stages(quick(gpus=count).passes())["memory"]["seconds"] for count in (1, 8))
        assert one > 0.2 and eight == pytest.approx(one, rel=1e-3)

    def test_a_case_stops_after_about_a_second_outside_a_soak(self):
        def iterations(*arguments):
            return check(*SMALL, "--only", "memory", *arguments, delays=0.2).document["results"][0][
                "num_times"
            ]

        assert iterations() in (5, 6) and iterations("-n", 30) == 30

    def test_a_soak_is_long_and_fills_the_memory(self):
        judged = check("--level", "soak", "--only", "memory", memory=MIB, delays=1).passes()
        assert stages(judged)["memory"]["seconds"] >= 600
        assert 3 * 8 * judged.document["results"][0]["n_elements"] > 0.94 * MIB

    def test_a_slowdown_in_a_soak_is_not_cleared_by_a_short_second_run(self):
        soak = [
            "--level",
            "soak",
            "--only",
            "memory",
            *SMALL,
            "--min-time",
            60,
            "--min-bandwidth",
            0.15,
        ]
        check(*soak, delays=0.05).passes()
        check(*soak, delays=0.05, stall="600,10").fault(4, "fail", "slowdown", 0)

    def test_the_text_has_a_line_for_each_stage(self):
        env = environment(2, {"delays": "0.01,0.02"})
        text = run("check", "--level", "quick", *SMALL, *ON_GPUS, virtual_clock=True, env=env).out
        lines = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}
        assert lines["memory"] == ["FAULT", "Triad", "1.229", "MB/s", "1.843", "MB/s", "-"]
        assert [lines[stage][0] for stage in ["health", "host-link", "network"]] == [
            "passed",
            "passed",
            "skipped",
        ]


class TestFloors:
    def test_a_floor_that_our_kernels_have_not_met_only_warns(self):
        at_rate(MI300X, 1.01 * 3479.4).passes()
        at_rate(MI300X, 0.99 * 3479.4).fault(0, "warn", "slow", 0)

    @pytest.mark.parametrize(("name", "floor"), [(H100, 2673), ("NVIDIA H200", 3735)])
    def test_the_floor_is_nine_tenths_of_the_published_figure(self, name, floor):
        assert at_rate(name, 1.01 * floor).passes().verdict == "valid, and as fast as expected"
        fault = at_rate(name, 0.99 * floor).fault(4, "fail", "slow", 0)
        assert (fault["required"], fault["stage"]) == (pytest.approx(floor * 1e9), "memory")

    @pytest.mark.parametrize(
        ("name", "settings", "reason"),
        [
            ("NVIDIA H999", {}, "none is known for this model"),
            (H100, {"partition": 1}, "partition"),
            (MI300X, {"memory": 24 * 2**30}, "partition"),
            (H100, {"memory": 80e9}, "size is too small"),
        ],
    )
    def test_where_no_floor_holds_the_verdict_says_so(self, name, settings, reason):
        verdict = at_rate(name, 100, **settings).passes().verdict
        assert "has no floor" in verdict and reason in verdict

    def test_the_floor_falls_with_the_power_limit(self):
        at_rate(H100, 1.01 * 2673 / 2, power_limit=350).passes()
        at_rate(H100, 0.99 * 2673 / 2, power_limit=350).fault(4, "fail", "slow", 0)
        at_rate(H100, 6, power_limit=699).fault(4, "fail", "slow", 0)

    def test_a_gpu_under_half_of_the_best_fails_although_the_median_is_slow(self):
        def failing(delay, *arguments):
            judged = quick("--only", "memory", *arguments, gpus=4, delays=each(4, delay, _0=0.01))
            return [f["pci_address"] for f in judged.faults if f["severity"] == "fail"]

        assert (
            failing(0.021)
            == failing(0.021, "--max-deviation", 5)
            == [address(n) for n in (1, 2, 3)]
        )
        assert failing(0.019) == failing(0.021, "--max-deviation", 60) == []

    def test_a_floor_of_the_user_replaces_it(self):
        at_rate(H100, 2000, "--min-bandwidth", "1.9TB/s").passes()
        at_rate(H100, 3000, "--min-bandwidth", "triad=3.1TB/s").fault(4, "fail", "slow", 0)

    def test_a_floor_without_a_name_is_for_the_memory_alone(self):
        slow_link = {"delays": 1e-6, "copy_rates": 1e9}
        quick("--min-bandwidth", "2GB/s", **slow_link).passes()
        quick("--min-percent-of-peak", 50, "--peak", "4GB/s", **slow_link).passes()
        assert (
            quick("--min-bandwidth", "h2d/*=2GB/s", **slow_link).fault(4, "fail", "slow", 0)[
                "stage"
            ]
            == "host-link"
        )

    def test_the_host_link_has_a_floor_unless_a_hypervisor_hides_the_topology(self):
        def link(**settings):
            return check(
                "--only", "host-link", "--size", MIB, names=H100, memory=16 * MIB, **settings
            )

        link(copy_rates=44e9).passes()
        assert "measured again" in link(copy_rates=42e9).fault(4, "fail", "slow", 0)["summary"]
        assert "virtual machine" in link(copy_rates=26e9, first_bus=0).passes().verdict

    def test_like_parts_may_differ_by_five_percent_and_links_by_nine(self):
        quick(gpus=4, delays=each(4, 0.01, _2=0.0104), copy_rates=each(4, 4e9, _1=3.65e9)).passes()
        quick(gpus=4, delays=each(4, 0.01, _2=0.0106)).fault(4, "fail", "slow", 2)
        quick("--skip", "peer-links", gpus=4, copy_rates=each(4, 4e9, _1=3.55e9)).fault(
            4, "fail", "slow", 1
        )
        quick("--max-deviation", 2, gpus=4, delays=each(4, 0.01, _2=0.0104)).fault(
            4, "fail", "slow", 2
        )

    def test_scatter_widens_the_limit(self):
        quick(gpus=4, delays=each(4, 0.01, _2=0.011), jitter=0.2).passes()

    def test_a_baseline_finds_what_all_gpus_have_lost(self, tmp_path):
        path = tmp_path / "baseline.json"
        path.write_text(json.dumps(quick(gpus=2).document))
        quick("--baseline", path, gpus=2, delays=each(2, 0.0103)).passes()
        assert (
            "slower"
            in quick("--baseline", path, gpus=2, delays=each(2, 0.012)).fault(4, "fail", "slow")[
                "summary"
            ]
        )
        quick("--baseline", path, gpus=1).fault(1, "fail", "missing", 1)
        other = check("--size", "4KiB", "--only", "memory", "--baseline", path, gpus=2)
        assert other.code == 2 and "--baseline" in other.verdict and "size" in other.verdict


class TestInventory:
    def test_too_few_gpus_fail(self):
        quick("--expect-devices", 2, gpus=2).passes()
        assert (
            quick("--expect-devices", 3, gpus=2).fault(1, "fail", "missing")["stage"] == "inventory"
        )
        quick("--expect-devices", 1, "--only", "inventory", devices="").fault(1, "fail", "missing")

    @mpi
    def test_each_rank_needs_a_gpu_and_each_gpu_a_rank(self):
        judged = quick(gpus=2, ranks=3)
        judged.fault(1, "fail", "missing")
        assert [row["status"] for row in rank_rows(judged, "Triad")] == ["ok", "ok", "skipped"]
        assert "Start one rank for each GPU" in quick(gpus=3, ranks=2).passes().verdict

    def test_a_dead_driver_is_a_fault_but_a_job_without_gpus_is_none(self):
        quick(fail="discover:1").fault(1, "fail", "missing")
        hidden = {**fake(devices=""), "CUDA_VISIBLE_DEVICES": ""}
        run("check", "--backend", "cuda", "--format", "drain", env=hidden).refused(1, "unavailable")

    def test_nothing_is_allocated_on_a_busy_gpu(self):
        judged = quick(gpus=3, processes=1, culprit=1, fail="open:1")
        judged.fault(1, "warn", "busy", 1)
        assert "left alone" in judged.verdict
        assert [row["status"] for row in rank_rows(judged, "Triad")] == ["ok", "skipped", "ok"]
        drained = run(
            "check",
            *SMALL,
            *ON_GPUS,
            "--format",
            "drain",
            virtual_clock=True,
            env=environment(2, {"processes": 1}),
        )
        assert (drained.code, drained.out) == (1, "")


class TestDevices:
    @pytest.mark.parametrize("fault", [{"fail": "open:1"}, {"ecc": "0,2"}])
    def test_a_gpu_that_device_leaves_out_is_not_touched(self, fault):
        judged = quick("--device", "2,3", gpus=4, culprit=0, **fault).passes()
        assert [row["status"] for row in rank_rows(judged, "peer/read/copy/2-3")] == ["ok"]
        assert quick("--device", "0,3", gpus=4, culprit=0, **fault).faults

    @pytest.mark.parametrize(
        ("reason", "cause"),
        [("hardware,heat", "thermal"), ("hardware", "power-brake"), ("power-brake", "power-brake")],
    )
    def test_throttling_is_read_without_any_load(self, reason, cause):
        check("--only", "health", throttle=reason).fault(4, "fail", cause, 0)
        check("--only", "health", throttle="power,setting").passes()

    @pytest.mark.parametrize("stage", ["memory", "host-link"])
    def test_memory_that_another_process_took_is_no_fault(self, stage):
        quick("--only", stage, fail="allocate:1").fault(1, "fail", "broken", 0)
        late = {"processes": 1, "processes_from": 2}
        quick("--only", stage, fail="allocate:1", **late).fault(1, "warn", "busy", 0)

    def test_a_gpu_that_alone_scatters_is_not_excused(self):
        quick("--only", "memory", gpus=4, slow_until=19, culprit=1).fault(0, "warn", "slow", 1)

    def test_a_gpu_whose_links_all_return_errors_is_one_fault(self):
        quick(gpus=4, fail="peer_access:1", culprit=2).fault(1, "fail", "broken", 2)

    def test_gpus_with_nvlinks_but_no_peer_access_get_a_warning(self):
        nvlinks = ",".join("0" if a == b else "1810" for a in range(4) for b in range(4))
        quick(gpus=4, links=nvlinks).passes()
        quick(gpus=4, links=nvlinks, island=2).fault(0, "warn", "peer-link")
        quick(gpus=4, links=nvlinks, island=3).fault(4, "fail", "peer-link", 3)


class TestSecondMeasurement:
    def test_a_gpu_that_is_slow_again_is_blamed(self):
        judged = quick(gpus=3, delays=each(3, 0.01, _1=0.02))
        assert "measured again alone" in judged.fault(4, "fail", "slow", 1)["summary"]
        assert [row.get("retest_runtime") for row in rank_rows(judged, "Triad")] == [
            None,
            pytest.approx(0.02, rel=1e-3),
            None,
        ]

    def test_a_gpu_that_is_fast_alone_is_only_pointed_out(self):
        judged = quick(gpus=3, slow_until=20, culprit=1)
        judged.fault(0, "warn", "slow", 1)
        assert rank_rows(judged, "Triad")[1]["median_runtime"] == pytest.approx(0.02, rel=1e-3)

    @mpi
    def test_a_shared_gpu_is_not_said_to_be_measured_alone(self):
        options = ["--share-devices", "--only", "memory", "--min-bandwidth", "1GB/s"]
        summary = quick(*options, ranks=2).fault(4, "fail", "slow", 0)["summary"]
        assert "measured again: " in summary

    def test_a_wrong_value_counts_also_in_a_row_that_was_not_slow(self):
        def judged(floor):
            options = ["--only", "memory", "-n", 5, "--min-bandwidth", f"copy={floor}"]
            return check(*SMALL, *options, fault="skip:Add", fault_from=8)

        judged("1kB/s").passes()
        judged("1GB/s").fault(3, "fail", "wrong-values", 0)

    def test_the_others_rest_meanwhile(self, tmp_path):
        def kernels(**settings):
            log = tmp_path / f"{len(settings)}.log"
            quick("--only", "memory", gpus=3, log=log, **settings)
            return len(log.read_text().split())

        assert kernels(delays=each(3, 0.01, _1=0.02)) == kernels() * 4 // 3
