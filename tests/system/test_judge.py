"""One judge serves check, --baseline, compare and judge, and a pass means measured."""

import gzip
import json
import signal
import subprocess

import pytest
from documents import make_run, write
from harness import FIXTURES, PROGRAM, needs_json, run
from judging import (
    ON_GPUS,
    SMALL,
    Judged,
    address,
    check,
    each,
    environment,
    judge_each,
    quick,
    rank_rows,
    save_days,
    stages,
)

pytestmark = needs_json
mpi = pytest.mark.mpi


def again(command, directory, runs, *arguments):
    return Judged(run(command, *save_days(directory, *runs), *arguments, "--format", "json"))


def on_host(name, judged):
    text = json.dumps(judged.document).replace(f'"{judged.document["ranks"][0]["host"]}"', '"H"')
    judged.document = json.loads(text.replace('"H"', f'"{name}"').replace("GPU-", f"GPU-{name}"))
    return judged


class TestJudge:
    def test_a_new_limit_replaces_the_run_s_own_of_that_kind(self, tmp_path):
        slow = quick("--max-deviation", 20, gpus=4, delays=each(4, 0.01, _2=0.015))
        slow.fault(4, "fail", "slow", 2)
        again("judge", tmp_path, [slow]).fault(4, "fail", "slow", 2)
        assert again("judge", tmp_path, [slow], "--max-deviation", 40).code == 0
        assert again("judge", tmp_path, [slow], "--expect-devices", 5).blamed() == [
            ("missing", None, None),
            ("slow", address(2), None),
        ]

    def test_a_baseline_stays_with_the_run(self, tmp_path):
        (baseline,) = save_days(tmp_path, quick(gpus=2))
        baseline = baseline.rename(tmp_path / "baseline.json")
        slower = quick(gpus=2, delays=each(2, 0.012)).passes()
        judged = again("judge", tmp_path, [slower], "--baseline", baseline)
        baseline.unlink()
        assert judged.code == 4 and again("judge", tmp_path, [judged]).faults == judged.faults

    @pytest.mark.parametrize("path", sorted(FIXTURES.glob("saved/*.json")), ids=lambda p: p.stem)
    def test_a_run_of_an_earlier_release_keeps_its_verdict(self, path):
        then = json.loads(path.read_text())["run"]
        judged = Judged(run("judge", path, "--format", "json"))
        assert judged.verdict == then["verdict"] and (judged.code == 0) == (then["outcome"] == "ok")

    def test_explain_gives_each_value_its_limit_and_the_source(self, tmp_path):
        options = ["--only", "health,memory", "--min-bandwidth", "1MB/s"]
        env = environment(3, {"delays": each(3, 0.01, _1=0.02)})
        saved = tmp_path / "run.json"
        arguments = ["check", "--level", "quick", *SMALL, *options, "--explain", "--output", saved]
        live = run(*arguments, env=env, virtual_clock=True).out
        lines = [" ".join(line.split()) for line in live.splitlines() if address(1) in line]
        assert any("Triad" in line and "1.000 MB/s yes --min-bandwidth" in line for line in lines)
        assert any("1.229 MB/s" in line and "built in" in line for line in lines)
        assert any("uncorrected" in line for line in lines)
        assert run("judge", saved, "--explain").out == live

    @pytest.mark.parametrize("command", ["judge", "report", "compare"])
    def test_an_output_that_is_an_input_is_refused(self, tmp_path, command):
        paths = save_days(tmp_path, *[quick()] * (1 + (command == "compare")))
        before = paths[0].read_text()
        run(command, *paths, "--output", f"{tmp_path}/./day1.json").refused(2, "day1.json")
        run("check", "--baseline", paths[0], "--output", paths[0]).refused(2, "day1.json")
        assert paths[0].read_text() == before


def test_no_part_has_passed_a_stage_that_could_not_run(tmp_path):
    document = quick("--skip", "host-link").document
    (stage,) = (stage for stage in document["run"]["stages"] if stage["name"] == "host-link")
    stage |= {"state": "failed", "due": True}
    (tmp_path / "run.json").write_text(json.dumps(document))
    again = json.loads(run("judge", tmp_path / "run.json", "--format", "json").out)
    assert {part["result"] for part in again["parts"]} == {"not-measured"}


class TestBaseline:
    @pytest.fixture
    def baseline(self, tmp_path):
        return save_days(tmp_path, quick(gpus=2))[0].rename(tmp_path / "baseline.json")

    def test_a_lost_gpu_is_found_whatever_the_options(self, baseline):
        quick("--baseline", baseline, "--timeout", 30, gpus=1).fault(1, "fail", "missing", 1)

    @pytest.mark.parametrize(("rate", "code"), [(3.7e9, 0), (3.5e9, 4)])
    def test_compare_agrees_with_it(self, baseline, tmp_path, rate, code):
        new = quick("--baseline", baseline, gpus=2, copy_rates=each(2, rate))
        assert new.code == run("compare", baseline, *save_days(tmp_path, new)).code == code

    def test_compare_keeps_the_new_run_s_own_faults(self, tmp_path):
        runs = [quick(gpus=2), quick(gpus=2, ecc="0,2", culprit=1)]
        again("compare", tmp_path, runs).fault(4, "fail", "ecc", 1)

    def test_compare_drains_no_node_for_a_busy_gpu(self, tmp_path):
        def drained(**settings):
            runs = quick(gpus=3), quick(gpus=3, processes=1, culprit=1, **settings)
            return run("compare", "--format", "drain", *save_days(tmp_path, *runs))

        assert (drained().code, drained().out) == (1, "")
        assert address(2) in drained(delays=each(3, 0.01, _2=0.02)).out

    def test_one_wrong_value_does_not_turn_it_off(self, baseline):
        wrong = {"fault": "one-wrong:Triad", "culprit": 0}
        judged = quick("--baseline", baseline, gpus=2, copy_rates=each(2, 2e9), **wrong)
        assert judged.code == 3 and "host-link" in {fault["stage"] for fault in judged.faults}

    def test_a_part_that_it_lacks_is_held_against_its_like_parts(self, tmp_path):
        (other,) = save_days(tmp_path, on_host("other", quick(gpus=2)))
        quick("--baseline", other, gpus=2).passes()
        assert quick("--baseline", other, gpus=2, delays=each(2, 0.014)).code == 4
        unlike = quick("--baseline", other, gpus=2, names="B,B")
        assert unlike.code == 2 and "--baseline" in unlike.verdict


class TestWhatWasMeasured:
    def test_health_that_cannot_be_read_has_not_passed(self):
        alone = check("--only", "health", fail="telemetry")
        assert alone.code == 1 and "nothing could be measured" in alone.verdict
        judged = quick(fail="telemetry").passes()
        assert stages(judged)["health"]["result"] == "not-measured"
        assert stages(quick())["health"]["result"] == "passed"

    def test_a_gpu_that_stops_answering_fails(self):
        check("--only", "health", gpus=2, fail="telemetry:3", culprit=1).fault(
            1, "fail", "broken", 1
        )

    @pytest.mark.parametrize(
        "limit", [["--min-percent-of-peak", 90], ["--min-bandwidth", 1], ["--max-deviation", 5]]
    )
    def test_a_limit_that_applies_to_nothing_is_an_error(self, limit):
        judged = check("--only", "health", *limit)
        assert judged.code == 2 and limit[0] in judged.verdict

    @mpi
    def test_a_stage_that_is_named_runs_or_the_verdict_says_so(self):
        judged = check("--level", "quick", *SMALL, "--only", "health,network", gpus=2, ranks=2)
        assert "the stage network, which did not run" in judged.document["run"]["headline"]
        judged = check("--level", "quick", *SMALL, "--only", "allreduce", gpus=2, ranks=2)
        assert stages(judged)["allreduce"]["state"] == "done"

    def test_every_output_gives_each_part_s_result(self, tmp_path):
        outputs = [f"--output={tmp_path}/run.{kind}" for kind in ["txt", "csv", "prom"]]
        judged = quick(*outputs, gpus=3, processes=1, culprit=1, delays=each(3, 0.01, _2=0.03))
        results = {part["name"]: part["result"] for part in judged.document["parts"]}
        expected = dict(zip(map(address, range(3)), ["passed", "not-measured", "failed"]))
        assert expected.items() <= results.items()
        assert "1 passed, 1 not measured, 1 failed" in (tmp_path / "run.txt").read_text()
        for gpu, result in expected.items():
            metrics = (tmp_path / "run.prom").read_text().splitlines()
            assert any(gpu in line and f'result="{result}"' in line for line in metrics)
            assert f",quick,{result}," in (tmp_path / "run.csv").read_text()

    def test_every_attempt_is_saved(self):
        rows = rank_rows(quick(gpus=3, slow_until=20, culprit=1), "Triad")
        attempts = [(round(a["median_runtime"], 3), "alone" in a) for a in rows[1]["attempts"]]
        assert attempts == [(0.02, False), (0.01, True)] and "attempts" not in rows[0]

    @mpi
    def test_a_gpu_s_own_scatter_does_not_excuse_it(self):
        arguments = ["check", "--level", "quick", *SMALL, *ON_GPUS, "--only", "memory"]
        judge_each(arguments, {}, {}, {"jitter": 0.6}, {}).fault(4, "fail", "slow", 2)


class TestFiles:
    def test_text_before_the_run_is_named(self, tmp_path):
        path = tmp_path / "run.json"
        path.write_text("[n1:123] PMIX ERROR: NO-PERMISSIONS\n" + quick().outcome.out)
        run("report", path).refused(2, "other text comes before")

    def test_a_compressed_run_is_named_as_such_and_serves_through_a_pipe(self, tmp_path):
        text = quick().outcome.out.encode()
        path = tmp_path / "run.json.gz"
        path.write_bytes(gzip.compress(text))
        run("report", path).refused(2, "compressed")
        piped = subprocess.run([PROGRAM, "report", "-"], input=text, capture_output=True)
        assert piped.returncode == 0 and b"Verdict: valid" in piped.stdout

    def test_a_signal_leaves_no_half_written_file(self, tmp_path):
        saved = write(tmp_path / "run.json", make_run(2000))
        with subprocess.Popen([PROGRAM, "report", saved, "--output", tmp_path / "new.json"]) as job:
            while len(list(tmp_path.iterdir())) == 1:
                assert job.poll() is None
            job.send_signal(signal.SIGINT)
        assert {path.name for path in tmp_path.iterdir()} <= {"run.json", "new.json"}
