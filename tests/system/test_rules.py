"""Each rule of docs/verdicts.md, both ways, on the real program and the virtual clock."""

import signal
import socket

import pytest
from harness import fake, needs_json, run
from judging import Judged, address, each, environment, judge, judge_each

pytestmark = needs_json
mpi = pytest.mark.mpi

TRIAD = ["-s", 1000, "-n", 5, "-o", "Triad"]  # 24 kB in 10 ms are 2.4 MB/s
FLOOR = ["--min-bandwidth", 1]
PAIRS = ["transfer", "--case", "peer/read/copy/*", "--size", "8KiB", "-n", 3]
HOST_COPY = ["transfer", "--case", "h2d/pinned/copy", "--size", "8KiB", "-n", 3]
ALL_PAIRS = ["p2p", "--pairs", "all", "--size", "8KiB", "-n", 3]


class TestSustained:
    SOAK = ("-s", 1000, "-o", "Triad", "--min-time", 10)

    @mpi
    @pytest.mark.parametrize("slow", [0.05, 0.012])
    def test_a_device_that_slows_down_late_is_named_with_the_time(self, slow):
        steady = {"variant_delays": 0.01, "delays": ""}
        late = {**steady, "delays": each(4, slow - 0.01), "delays_from": 800}
        arguments = [*self.SOAK, "--variant", "plain", "--max-deviation", 5]
        judge_each(arguments, *4 * [steady]).passes()
        fault = judge_each(arguments, steady, steady, late, steady).fault(4, "fail", "slowdown", 2)
        assert 7 <= fault["since_seconds"] <= 8.3 and fault["ranks"] == [2]
        assert (fault["measured"], fault["unit"]) == (pytest.approx(24e3 / slow, 1e-3), "bytes/s")

    @pytest.mark.parametrize(("extra", "code"), [(0.04, 4), (0.0015, 0), (0.0008, 0)])
    def test_alone_a_stretch_must_miss_the_floor_and_be_well_under_the_best(self, extra, code):
        # The floor is 80% of the first rate, or just under it in the last case.
        peak = 2.4e6 if extra > 0.001 else 2.95e6
        late = {"variant_delays": 0.01, "delays": extra, "delays_from": 800, "peak": peak}
        judged = judge(*self.SOAK, "--variant", "plain", "--min-percent-of-peak", 80, **late)
        judged.fault(4, "fail", "slowdown", 0) if code else judged.passes()

    def test_one_stall_is_found(self):
        settings = {"stall": "500,2", "peak": 2.4e6}
        fault = judge(*self.SOAK, "--min-percent-of-peak", 80, **settings).fault(
            4, "fail", "slowdown", 0
        )
        assert 4 <= fault["since_seconds"] <= 5

    def test_a_device_that_starts_slowly_is_not_said_to_have_slowed_down(self):
        judged = judge(*self.SOAK, "--min-percent-of-peak", 80, slow_until=200, peak=2.4e6)
        fault = judged.fault(4, "fail", "slowdown", 0)
        assert fault["since_seconds"] == 0 and "was slow from the start" in fault["summary"]

    def test_a_device_that_is_slow_throughout_is_simply_slow(self):
        judge(*self.SOAK, "--min-bandwidth", 3).fault(4, "fail", "slow", 0)


class TestHealth:
    @pytest.mark.parametrize(
        ("settings", "cause"),
        [
            ({"ecc_step": "0,1"}, "ecc"),
            ({"ecc": "0,3"}, "ecc"),
            ({"remap": "pending"}, "row-remap"),
            ({"remap": "failed"}, "row-remap"),
            ({"throttle": "hardware,heat"}, "thermal"),
            ({"throttle": "hardware", "celsius": 91}, "thermal"),
            ({"throttle": "hardware"}, "power-brake"),
            ({"throttle": "power-brake"}, "power-brake"),
        ],
        ids=str,
    )
    def test_bad_health_fails_a_judged_run_and_is_pointed_out_in_another(self, settings, cause):
        fault = judge(*TRIAD, *FLOOR, **settings).fault(4, "fail", cause, 0)
        assert (fault["host"], fault["uuid"]) == (socket.gethostname(), "FAKE-0")
        assert fault["serial"] == "SERIAL-0"
        unjudged = judge(*TRIAD, **settings)
        unjudged.fault(0, "warn", cause, 0)
        assert unjudged.verdict.startswith("valid, but look at ")

    @pytest.mark.parametrize(
        ("settings", "cause"),
        [
            ({"ecc_step": "50,0"}, "ecc"),
            ({"throttle": "heat"}, "thermal"),
            ({"replays_step": 5}, "pcie-link"),
            ({"processes": 1}, "busy"),
            ({"processes": 1, "processes_from": 2}, "busy"),
        ],
        ids=str,
    )
    def test_a_warning_never_changes_the_exit_code(self, settings, cause):
        judge(*TRIAD, *FLOOR, **settings).fault(0, "warn", cause, 0)

    @pytest.mark.parametrize(
        "settings", [{}, {"throttle": "power"}, {"ecc": "9,0"}, {"ecc": "off"}], ids=str
    )
    def test_what_is_normal_is_no_fault(self, settings):
        assert judge(*TRIAD, *FLOOR, **settings).passes().verdict == "valid, and as fast as asked"

    @pytest.mark.parametrize(
        ("throttle", "cause"),
        [
            ("heat", "thermal"),
            ("hardware,heat", "thermal"),
            ("power-brake",) * 2,
            ("power", "slow"),
        ],
    )
    def test_a_slow_device_is_one_fault_under_its_cause(self, throttle, cause):
        judged = judge(*TRIAD, "--min-bandwidth", 3, throttle=throttle)
        fault = judged.fault(4, "fail", cause, 0)
        assert (fault["case"], fault["required"]) == ("Triad", 3e6)
        assert judged.verdict.startswith("slow: ") and "900 to 900 MHz" in str(fault["evidence"])

    def test_a_narrow_link_counts_only_with_a_rate_to_match(self):
        judge(*HOST_COPY, *FLOOR, pcie="5,4", copy_rates=14e9).fault(4, "fail", "pcie-link", 0)
        slow = judge(*HOST_COPY, "--min-bandwidth", "48GB/s", pcie="5,4", copy_rates=14e9)
        assert slow.fault(4, "fail", "pcie-link", 0)["required"] == 48e9
        judge(*HOST_COPY, *FLOOR, pcie="5,4", copy_rates=50e9).passes()
        judge(*TRIAD, *FLOOR, pcie="1,4").passes()

    def test_a_busy_device_that_is_slow_is_not_blamed(self):
        judged = judge(*TRIAD, "--min-bandwidth", 3, processes=1)
        judged.fault(1, "warn", "busy", 0)
        assert "could not be judged" in judged.outcome.message
        assert {row["status"] for row in judged.document["results"]} == {"ok"}

    @mpi
    def test_our_own_ranks_are_no_other_processes(self):
        shared = {"devices": "0", "processes": 1, "processes_from": 2}
        judge(*TRIAD, *FLOOR, "--share-devices", ranks=2, **shared).passes()

    @pytest.mark.parametrize(
        "settings", [{"unreadable": "ecc", "ecc": "0,3"}, {"fail": "telemetry"}], ids=str
    )
    def test_a_signal_that_cannot_be_read_is_not_called_good(self, settings):
        judged = judge(*TRIAD, *FLOOR, **settings).passes()
        assert "not checked" in judged.verdict and "ECC" in judged.document["run"]["unchecked"][0]
        assert "ECC" in judged.document["ranks"][0]["health"]["not_checked"]

    @mpi
    @pytest.mark.parametrize(
        ("settings", "expected"),
        [
            ({"ecc": "off"}, (0, "warn", "ecc", 1)),
            ({"nvlinks": 17}, (4, "fail", "peer-link", 1)),
            ({"vbios": "0.9"}, (0, "warn", "setup")),
            ({"driver": "2.0"}, (0, "warn", "setup")),
            ({"power_limit": 500}, (0, "warn", "setup")),
        ],
        ids=str,
    )
    def test_a_device_is_held_against_others_of_its_model(self, settings, expected):
        judge(*TRIAD, *FLOOR, ranks=3, culprit=1, **settings).fault(*expected)
        judge(*TRIAD, *FLOOR, ranks=3, **settings).passes()
        judge(*TRIAD, *FLOOR, ranks=3, culprit=1, names="A,B,A", **settings).passes()


class TestBlame:
    def test_one_gpu_with_slow_links(self):
        judge(*PAIRS, "--max-deviation", 10, gpus=4).passes()
        judged = judge(*PAIRS, "--max-deviation", 10, gpus=4, copy_rates=each(4, 4e9, _1=1e9))
        fault = judged.fault(4, "fail", "peer-link", 1)
        assert (fault["other_pci_address"], fault["uuid"]) == (None, "FAKE-1")

    def test_two_bad_gpus(self):
        rates = each(4, 4e9, _1=1e9, _3=2e9)
        judged = judge(*PAIRS, "--min-bandwidth", "3GB/s", gpus=4, copy_rates=rates)
        assert judged.blamed() == [("peer-link", address(n), None) for n in [1, 3]]

    def test_with_two_gpus_both_ends_are_named(self):
        judged = judge(*PAIRS, "--min-bandwidth", "3GB/s", gpus=2, copy_rates="4e9,1e9")
        assert judged.blamed() == [("peer-link", address(0), address(1))]
        assert "either end" in judged.verdict

    def test_links_of_another_kind_are_not_compared(self):
        """Device 2 has only PCIe, where the others have NVLink too."""
        links = "0,230,30,230,0,30,30,30,0"
        arguments = ["transfer", "--case", "peer/read/copy/?-2,peer/read/copy/0-1,*/read/copy/1-0"]
        arguments += ["--size", "64KiB", "--max-deviation", 10]
        judge(*arguments, gpus=3, copy_rates="4e9,4e9,1e9", links=links).passes()
        judge(*arguments, gpus=3, copy_rates="4e9,4e9,1e9").fault(4, "fail", "peer-link", 2)

    def test_a_gpu_that_has_lost_peer_access(self):
        judge(*PAIRS, *FLOOR, gpus=8, island=7).fault(4, "fail", "peer-link", 7)
        judge(*PAIRS, *FLOOR, gpus=8, island=4).passes()
        across_sockets = "0,50,10,50,0,10,10,10,0"
        judge(*PAIRS, *FLOOR, gpus=3, island=2, links=across_sockets).passes()

    def test_wrong_data_is_blamed_on_one_gpu_and_marked_in_the_matrix(self):
        sick = {"copy_fault": "corrupt", "culprit": 1, "copy_rates": "4e9,4e9,1e9,4e9"}
        judged = judge(*PAIRS, "--max-deviation", 10, gpus=4, **sick)
        assert judged.code == 3
        assert judged.blamed() == [
            ("peer-link", address(2), None),
            ("wrong-values", address(1), None),
        ]
        text = run(*PAIRS, "--max-deviation", 10, env=environment(4, sick)).out
        cells = next(line.split() for line in text.splitlines() if line.startswith("0  "))
        assert cells == ["0", "-", "!4000.0", "*1000.0", "4000.0"] and "* slow, ! invalid" in text

    @mpi
    def test_one_slow_rank_of_three(self):
        arguments = [*ALL_PAIRS, "-o", "both-ways", "--path", "staged", "--max-deviation", 20]
        judge(*arguments, ranks=3).passes()
        judged = judge(*arguments, ranks=3, copy_rates=each(3, 4e9, _1=3e9))
        assert judged.fault(4, "fail", "peer-link", 1)["ranks"] == [1]

    @mpi
    @pytest.mark.parametrize(("path", "slow"), [("ipc-get", 0), ("ipc-get", 2), ("ipc-put", 1)])
    def test_a_slow_receiver_or_sender(self, path, slow):
        arguments = [*ALL_PAIRS, "-o", "one-way", "--path", path, "--max-deviation", 20]
        judged = judge(*arguments, ranks=3, copy_rates=each(3, 4e9, **{f"_{slow}": 3e9}))
        judged.fault(4, "fail", "peer-link", slow)

    @mpi
    def test_a_latency_fails_only_at_three_times_its_group(self):
        arguments = ["p2p", "--pairs", "all", "-o", "latency", "--path", "ipc-get", "-n", 3]
        arguments += ["--max-deviation", 40]
        judge(*arguments, ranks=4, copy_rates=each(4, 1e6, _2=5e5)).passes()
        fault = judge(*arguments, ranks=4, copy_rates=each(4, 1e6, _2=1e5)).fault(
            4, "fail", "peer-link", 2
        )
        assert fault["unit"] == "seconds" and fault["measured"] > fault["required"]

    @mpi
    def test_all_devices_of_a_node_are_the_node_and_two_of_four_are_not(self):
        assert judge(*TRIAD, "--min-bandwidth", 3, ranks=4).fault(4, "fail", "slow")["host"]
        judged = judge(*TRIAD, "--max-deviation", 5, ranks=4, delays="0.011,0.01,0.01,0.012")
        assert [f["ranks"] for f in judged.faults] == [[3], [0]]

    @mpi
    def test_a_hint_needs_a_gap_that_the_scatter_cannot_explain(self):
        arguments = ["-s", 1000, "-n", 21, "-o", "Triad"]
        judge(*arguments, ranks=2, delays="0.01,0.011").fault(0, "warn", "slow", 1)
        noisy = {"delays": "0.01,0.011", "jitter": 0.2}
        assert judge(*arguments, ranks=2, **noisy).passes().verdict == "valid"
        judge(*arguments, "--max-deviation", 5, ranks=2, **noisy).fault(4, "fail", "slow", 1)


class TestDeadDevices:
    @mpi
    def test_every_dead_device_is_named_and_the_rest_is_measured(self):
        judged = judge_each(TRIAD, {"fail": "open:1"}, {}, {"fail": "launch:11"}, {})
        assert judged.code == 1
        assert judged.blamed() == [("broken", address(n), None) for n in [0, 2]]
        total, *own = judged.document["results"]
        assert [row["status"] for row in own] == ["skipped", "ok", "skipped", "ok"]
        assert total["bytes"] == 2 * 24000 and "2 of 4 ranks" in total["note"]

    @mpi
    def test_the_sum_over_all_ranks_blames_nobody_for_a_dead_one(self):
        judge_each(["-s", 1000, "-n", 9, "-o", "Dot"], {}, {"fail": "wait:13"}).fault(
            1, "fail", "broken", 1
        )

    @mpi
    def test_pairs_without_the_dead_rank_are_measured(self):
        arguments = [*ALL_PAIRS, "-o", "both-ways", "--path", "staged"]
        judged = judge(*arguments, ranks=4, fail="queue_copy:300", culprit=3)
        judged.fault(1, "fail", "broken", 3)
        links = {(r["rank"], r["peer"]): r["status"] for r in judged.document["results"][1:]}
        assert {status for ends, status in links.items() if 3 not in ends} == {"ok"}
        assert {status for ends, status in links.items() if 3 in ends} == {"ok", "skipped"}

    @pytest.mark.parametrize("culprit", [0, 2])
    @pytest.mark.parametrize("step", ["open", "allocate:3", "queue_copy:70"])
    def test_a_dead_gpu_costs_only_its_own_pairs(self, step, culprit):
        judged = judge(*PAIRS, "--device", 0, gpus=4, fail=step, culprit=culprit)
        judged.fault(1, "fail", "broken", culprit)
        others = [r for r in judged.document["results"] if str(culprit) not in r["function"]]
        assert [row["status"] for row in others] == 12 * ["ok"]

    def test_a_link_that_returns_errors_blames_neither_gpu_alone(self):
        judged = judge(*PAIRS, gpus=2, fail="peer_access")
        assert (judged.code, judged.blamed()) == (1, [("broken", address(0), address(1))])

    def test_an_endless_run_ends_once_no_device_is_left(self):
        judge("-s", 1000, "--min-time", 1e6, fail="wait:40").fault(1, "fail", "broken", 0)


@mpi
def test_a_signal_stops_the_trials_of_fragments(tmp_path):
    def copies(log, **settings):
        arguments = ["p2p", "--size", "1MiB", "-o", "one-way", "--path", "auto", "-n", 2]
        outcome = run(*arguments, ranks=2, env=fake(copy_log=log, **settings))
        return outcome.code, len(log.read_text())

    signalled = {"fail": "queue_copy:3", "fail_by": int(signal.SIGTERM), "culprit": 0}
    (_, whole), (code, cut) = copies(tmp_path / "a"), copies(tmp_path / "b", **signalled)
    assert code == 1 and cut < whole / 2


class TestIndependent:
    SLURM = (("SLURM_STEP_NUM_TASKS", "16"), ("SLURM_PROCID", "13"), ("SLURM_LOCALID", "5"))

    def task(self, *arguments, **settings):
        env = {**fake(**settings), **dict(self.SLURM), "OMPI_MCA_ess": "singleton"}
        return run(*TRIAD, "--independent", "--csv", *arguments, env=env)

    @pytest.mark.parametrize(
        ("arguments", "settings", "serial"),
        [([], {}, 5), ([], {"devices": "3"}, 3), (["--device", 2], {}, 2)],
    )
    def test_the_launchers_variables_give_the_device_and_the_rank(
        self, arguments, settings, serial
    ):
        row = self.task(*arguments, **settings).succeeded().row(scope="rank")
        assert row["rank"] == "13" and address(serial) in row["device"]

    def test_the_verdict_has_the_launchers_rank(self):
        assert "rank 13 on " in self.task("--min-bandwidth", "1TB/s", delays=each(8, 0.001)).message

    def test_more_tasks_than_devices_are_refused(self):
        self.task(devices="0,1").refused(2, "--share-devices")
        assert address(1) in self.task("--share-devices", devices="0,1").succeeded().out


class TestCompare:
    def saved(self, path, *arguments, ranks=None, gpus=None, **settings):
        env = environment(gpus or ranks or 1, settings)
        run(*arguments, "--output", path, ranks=ranks, virtual_clock=True, env=env)
        return path

    def compare(self, old, new):
        return Judged(run("compare", old, new, "--format", "json"))

    @mpi
    def test_a_gpu_that_has_vanished(self, tmp_path):
        old = self.saved(tmp_path / "old.json", *TRIAD, "--label", "it's old", ranks=3)
        new = self.saved(tmp_path / "new.json", "--csv", *TRIAD, ranks=2, devices="0,2", gpus=3)
        assert self.compare(old, new).fault(4, "fail", "missing", 1)["uuid"] == "FAKE-1"
        assert run("compare", old, new).code == 4
        other_options = self.saved(tmp_path / "other.json", *TRIAD, "--bind", "none", ranks=2)
        self.compare(old, other_options).fault(4, "fail", "missing", 2)
        named = self.saved(tmp_path / "named.json", *TRIAD, "--device", "0,1", ranks=2, gpus=3)
        run("compare", old, named).refused(2, "not comparable")

    @mpi
    def test_fewer_ranks_on_a_complete_node_are_a_fault_of_the_job(self, tmp_path):
        old = self.saved(tmp_path / "old.json", *TRIAD, ranks=3)
        new = self.saved(tmp_path / "new.json", *TRIAD, ranks=2, gpus=3)
        assert "it used 2 GPUs" in self.compare(old, new).fault(4, "fail", "missing")["summary"]
        assert run("compare", old, new, "--format", "drain").out == ""

    @mpi
    def test_a_swapped_card_and_another_allocation_pass(self, tmp_path):
        old = self.saved(tmp_path / "old.json", *TRIAD, ranks=2)
        new = self.saved(tmp_path / "new.json", *TRIAD, ranks=2, devices="0,2", gpus=3)
        self.compare(old, new).passes()
        new.write_text(new.read_text().replace(f'"{socket.gethostname()}"', '"elsewhere"'))
        self.compare(old, new).passes()

    def test_a_gpu_is_followed_to_another_host(self, tmp_path):
        old = self.saved(tmp_path / "old.json", *TRIAD)
        new = self.saved(tmp_path / "new.json", *TRIAD, delays=0.011)
        new.write_text(new.read_text().replace(f'"{socket.gethostname()}"', '"elsewhere"'))
        assert self.compare(old, new).fault(4, "fail", "slow", 0)["host"] == "elsewhere"

    def test_a_sweep_that_was_cut_short(self, tmp_path):
        sweep = ["--sweep", "1KiB:64KiB", "-n", 2, "-o", "Triad"]
        old = self.saved(tmp_path / "old.json", *sweep)
        signalled = {"fail": "wait:20", "fail_by": int(signal.SIGUSR1)}
        new = self.saved(tmp_path / "new.json", *sweep, **signalled)
        self.compare(old, new).fault(4, "fail", "missing")
        self.compare(new, old).passes()

    @mpi
    def test_a_slower_broadcast_blames_the_job(self, tmp_path):
        bcast = ["bcast", "--size", "64KiB", "-n", 3, "--algorithm", "knomial"]
        old = self.saved(tmp_path / "old.json", *bcast, ranks=2)
        new = self.saved(tmp_path / "new.json", *bcast, ranks=2, copy_rates="2e9,2e9")
        fault = self.compare(old, new).fault(4, "fail", "slow")
        assert fault["host"] is None and "the job as a whole" in fault["summary"]
