"""Runs that are too large or too many for one page, or for memory."""

# ruff: noqa: F811
import json
import os
import subprocess

import pytest
from documents import HOSTILE, make_check, make_run, plant_faults, with_faults, write
from harness import PROGRAM, needs_json, run
from test_html import page  # noqa: F401
from test_html_check import cell, grid

pytestmark = needs_json

RUNS, NODES = 60, 1600
HOT_RUN, SLOW_RUN = 58, 33


def write_series(directory):
    """The files are out of order. The host with the hot GPU is not measured again."""
    healthy = json.dumps(make_run(1024))
    paths = []
    for number in [*range(RUNS // 2, 0, -1), *range(RUNS, RUNS // 2, -1)]:
        text = healthy
        if number == HOT_RUN:
            fault = {"host": "n0001", "cause": "thermal", "summary": HOSTILE}
            text = json.dumps(with_faults(json.loads(text), fault)).replace("n0001", "gone")
        if number == SLOW_RUN:
            text = json.dumps(with_faults(json.loads(text), {"host": "n0002", "summary": "mended"}))
        paths.append(directory / f"{number}.json")
        text = text.replace('"made up"', json.dumps(f"label {number}\x1b"))
        paths[-1].write_text(text.replace("T12:00:00Z", f"T12:{number - 1:02}:00Z"))
    return paths


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("series"))


@pytest.fixture(scope="module")
def series_page(series):
    path = series[0].with_name("series.html")
    run("report", *series, "--output", path).succeeded()
    return path


@pytest.fixture(scope="module")
def fleet_page(tmp_path_factory):
    document = plant_faults(make_check(NODES))
    warning = {"severity": "warn", "cause": "setup", "stage": "inventory"}
    with_faults(document, *({"host": f"n{node:04}", **warning} for node in range(300, 1500)))
    document["run"]["faults"][-1]["host"] = HOSTILE
    path = write(tmp_path_factory.mktemp("fleet") / "run.json", document)
    run("report", path, "--output", path.with_suffix(".html")).succeeded()
    return path.with_suffix(".html")


def test_text_and_csv_of_a_long_series_have_every_run_in_order(series):
    some = series[:14]
    alone = [run("report", path).succeeded().out for path in reversed(some)]
    assert run("report", *some).succeeded().out == "\n".join(alone)
    lines = run("report", *some, "--csv").succeeded().out.splitlines()
    assert len(lines) == 1 + len(some) * 5 * (1 + 128 + 1024)
    assert "T12:16:00Z" in lines[1] and "T12:29:00Z" in lines[-1]


def test_old_run_keeps_its_fault_and_its_values(series, tmp_path):
    outcome = run("report", *series, "--format", "drain", "--output", tmp_path / "all.prom")
    assert [line.split()[:2] for line in outcome.succeeded().out.splitlines()] == [
        ["gone", "thermal:"]
    ]
    metrics = (tmp_path / "all.prom").read_text().splitlines()
    rates = [line for line in metrics if line.startswith("rankstream_bandwidth_bytes_per_second")]
    assert len(rates) == 5 * (1024 + 8)
    assert sum('host="gone"' in line for line in rates) == 5 * 8


def test_scaling_finds_its_points_in_a_long_series(series, tmp_path):
    small = [make_run(8, speeds=dict.fromkeys(range(8), 0.5)), make_run(8)]
    small[0]["run"]["time"] = "2025-01-01T12:00:00Z"
    paths = [write(tmp_path / f"{i}.json", document) for i, document in enumerate(small)]
    tables = [
        run("report", *some, *paths).succeeded().out.split("\nScaling\n")[1]
        for some in (series[:14], series[:1])
    ]
    assert tables[0] == tables[1]


def test_file_that_changes_before_it_is_read_again_is_named(series, tmp_path):
    path, pipe = write(tmp_path / "old.json", make_check(1)), tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDWR)
    command = [PROGRAM, "report", *series[:14], path, "--output", pipe, "--format", "text"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        os.read(reader, 1)  # all runs have been read, and the text is still to be written
        write(path, make_check(1, day=2))
        with subprocess.Popen(["cat"], stdin=reader, stdout=subprocess.DEVNULL) as drain:
            message = process.communicate()[1].decode()
            drain.terminate()
    os.close(reader)
    assert process.returncode == 2 and f"{path}: the file has changed" in message


def test_pages_stay_small(series_page, fleet_page):
    assert series_page.stat().st_size < 20e6 and fleet_page.stat().st_size < 20e6
    assert "<img" not in series_page.read_text() + fleet_page.read_text()


def test_thinned_series_says_so_and_has_its_open_faults(page, series_page):
    page.open(series_page).check()
    shown = [line[0] for line in page.table("#trend")]
    assert (shown[0], shown[-1]) == (f"Run {RUNS}", "Run 1") and f"Run {HOT_RUN}" not in shown
    assert f"shows {len(shown)} of the {RUNS} runs" in page.one("#runs .thinned").text
    assert page.one("#runs h1").text.endswith(f"1 fault to repair, in 1 of {RUNS} runs")
    assert page.texts("#runs .hosts b") == ["gone"]
    assert HOSTILE in page.texts("#runs .fault")[0]


def test_newest_run_of_a_thinned_series_is_whole(page, series_page):
    page.open(series_page)
    assert not page.all("#verdict .thinned")
    assert len(page.all("#heat-map .cell")) == 1024
    page.all("#picker button")[0].click()
    assert all(float(line[5]) > 0 for line in page.check().table("#trend"))
    assert page.texts("#history h3") == ["1,024 GPUs, of which the first 16"]

    page.all("#trend tbody button")[-1].click()
    assert "only the case Triad" in page.check().one("#verdict .thinned").text
    assert len(page.all("#heat-map .cell")) == 1024


def test_thinned_run_says_so_and_its_grid_has_every_node(page, fleet_page):
    page.open(fleet_page).check()
    assert "of this run's 1,600 nodes" in page.one("#verdict .thinned").text
    assert page.texts("#verdict .hosts b") == ["n0208, n1072, n1440"]
    kinds = page.each(".squares i", "e.className")
    assert len(kinds) == NODES + 1
    assert [kinds[node] for node in (0, 208, 448, 1498, 1599)] == [
        f"is-{kind}" for kind in ("pass", "fail", "link", "warn", "pass")
    ]
    assert page.tip(page.all(".squares i")[-1])[0] == f"{HOSTILE}, inventory"
    assert grid(page)["n1072"] == {"inventory": "warn", "memory": "fail"}

    cell(page, 2, "memory").click()
    assert page.check().table("#node")[0][1].startswith("3: Made-up GPU")
    page.all(".squares i")[1599].click()
    assert "that this page leaves out" in page.check().one("#node").text


def test_ranges_of_a_thinned_run_cover_all_its_nodes(page, tmp_path):
    path = write(tmp_path / "run.json", make_run(24000, speeds={23999: 1.1, 9000: 0.97}))
    run("judge", path, "--max-deviation", 10, "--output", tmp_path / "run.html").succeeded()
    page.open(tmp_path / "run.html").check()
    assert len(page.all(".squares i")) == 3000
    assert page.table("#heat-map")[0][:2] == ["9000", "n1125"]
    low, high = page.table("#rates")[3][4].split(" \N{EN DASH} ")
    assert (float(low), float(high)) == pytest.approx((2645, 3000), rel=0.005)


def test_a_node_that_is_left_out_has_not_passed_a_stage_that_it_never_ran(page, tmp_path):
    document = plant_faults(make_check(NODES))
    for rank in document["ranks"]:
        rank.update(origin=1, stages_due=0b111 if rank["host"] == "n1599" else 0)
    run("report", write(tmp_path / "run.json", document), "--output", tmp_path / "run.html")
    kinds = page.open(tmp_path / "run.html").check().each(".squares i", "e.className")
    assert kinds.count("is-none") == 1
