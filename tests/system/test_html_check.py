"""The page of a run of check. ci/checks/50-browser installs what it needs."""

# ruff: noqa: F811
import pytest
from documents import HOSTILE, make_check, plant_faults, rows, slow_down, with_faults
from fleets import Fleet
from harness import BUILD, fake, needs_json, run
from judging import quick
from replay import Node, needs_namespaces
from test_html import NARROW, page, show  # noqa: F401

pytestmark = needs_json

STAGES = "inventory health memory host-link peer-links host-memory network allreduce".split()
KINDS = "[e.cells[0].textContent, [...e.querySelectorAll('.outcome')].map(o => o.classList[1])]"


def stages_of(page):
    return page.texts("#stages thead b")


def grid(page):
    """For each line, the stages whose cells don't simply pass."""
    stages = stages_of(page)
    return {
        host: {s: kind[3:] for s, kind in zip(stages, kinds, strict=True) if kind != "is-pass"}
        for host, kinds in page.each("#stages tbody tr", KINDS)
    }


def cell(page, line, stage):
    column = stages_of(page).index(stage) + 2
    return page.one(f"#stages tbody tr:nth-child({line}) :nth-child({column}) > button")


def skip(document, applies):
    for row in document["results"]:
        if row["scope"] == "rank" and applies(row):
            row.update(status="skipped", note="it was busy", group_runtime=None)
            row.update(min_runtime=None, median_runtime=None)


def test_one_healthy_node_and_its_skipped_stages(show):
    page = show(make_check(1))
    assert page.one("h1").text.endswith("Valid, and as fast as asked")
    assert grid(page) == {"n0000": {"network": "skipped", "allreduce": "skipped"}}
    assert page.texts("#stages .reason") == [
        "network, allreduce skipped: the job has only one node"
    ]
    assert page.texts("#picker button") == STAGES[2:6]


def test_real_check_with_a_slow_gpu(page, tmp_path):
    path = tmp_path / "run.html"
    options = ["--level", "quick", "--skip", "host-memory", "--size", "8KiB", "--output", path]
    env = fake(devices="0,1,2", delays="0.01,0.02,0.01", copy_rates="4e9,4e9,4e9")
    assert run("check", *options, env=env, virtual_clock=True).code == 4
    (cells,) = grid(page.open(path).check()).values()
    assert {stage: kind for stage, kind in cells.items() if kind != "skipped"} == {"memory": "fail"}
    assert set(STAGES[5:]) <= set(cells)
    assert page.texts("#stages tbody .words")[3:5] == ["0.000819% tested", "600.0 TFLOP/s"]
    page.one("#stages tbody .is-fail").click()
    worst = dict(zip(page.check().texts("#node th"), page.table("#node")[0], strict=True))
    assert (worst["Median"], worst["Measured again"]) == ("1.229 MB/s", "1.229 MB/s")


def test_xid_is_a_fault_of_the_health_stage(show):
    page = show(quick("--only", "health,memory", gpus=2, culprit=1, xid=79).document)
    assert page.texts("#verdict .cause") == ["xid"]
    cell(page, 1, "health").click()
    assert "Xid 79" in page.check().one("#node .fault").text


@needs_namespaces
@pytest.mark.skipif(not (BUILD / "tests/verbs").exists(), reason="needs libibverbs' header")
def test_slow_port_is_shown_as_a_port(show, tmp_path):
    fleet = Fleet(tmp_path)
    for name, cards in [("n1", "ok,ok,ok"), ("n2", "ok,slow,ok")]:
        fleet.add(Node(tmp_path, name).add_ports(3).check("--only", "loopback", cards=cards))
    page = show(fleet.judge().document)
    assert [cells.get("loopback") for cells in grid(page).values()] == ["fail", None]
    assert cell(page, 1, "loopback").text.endswith("network-card")
    cell(page, 1, "loopback").click()
    assert page.check().table("#node")[0][:2] == ["write/mlx5_1", "Port mlx5_1"]
    assert len(page.all("#heat-map .cell")) == 6
    assert page.tip(page.one("#heat-map .marked"))[0] == "Port mlx5_1 on n2"


def test_each_fault_is_in_its_cell_and_leads_to_its_details(show):
    page = show(plant_faults(make_check(16)))
    lines = grid(page)
    assert list(lines.items())[:6] == [
        ("n0002", {"health": "fail"}),
        ("n0010", {"memory": "fail"}),
        ("n0014", {"host-link": "fail"}),
        ("n0004", {"network": "link"}),
        ("n0005", {"network": "link"}),
        ("n0008", {"inventory": "warn"}),
    ]
    assert list(lines.values())[6:] == 10 * [{}]
    assert page.texts("#verdict .hosts b") == ["n0002, n0010, n0014"]

    cell(page, 3, "host-link").click()
    assert "Reseat the card" in page.one("#node .fault").text
    worst = page.table("#node")[0]
    assert (worst[1], worst[5]) == ("3: Made-up GPU (0000:58:00.0)", "▼ slow")
    assert page.check().texts("#picker [aria-pressed=true]") == ["host-link"]
    assert {line[1] for line in page.table("#placement")} == {"n0014"}


def test_every_stage_has_details_on_a_narrow_screen(show):
    page = show(make_check(2, per_node=2), width=NARROW)
    for stage in STAGES:
        page.browser.execute_script("arguments[0].click()", cell(page, 1, stage))
        assert page.check().texts("#node h2") == [f"n0000, {stage}"]
        assert page.table("#node")


def test_faulty_nodes_of_512_are_on_the_first_screen(show):
    page = show(plant_faults(make_check(512, per_node=2)))
    assert list(grid(page)) == ["n0066", "n0343", "n0460", "n0143", "n0144", "n0276", "506 more"]
    assert max(page.each("#stages tbody tr", "e.getBoundingClientRect().bottom")) < 900
    assert len(page.texts("#stages .squares i")) == 512
    page.one("#stages .others button").click()
    assert len(page.texts("#stages tbody th")) == 512


def test_worst_fault_shows_and_those_of_no_node_are_in_the_heading(show):
    faults = [
        {"cause": "switch", "switch": "leaf3", "stage": "network", "summary": "leaf3 is slow"},
        {"cause": "slow", "stage": "allreduce"},
        {"cause": "ecc", "host": "n0001", "stage": "health", "severity": "warn"},
        {"cause": "thermal", "host": "n0001", "stage": "health"},
    ]
    page = show(with_faults(make_check(2, per_node=2), *faults))
    assert grid(page) == {"n0001": {"health": "fail"}, "n0000": {}}
    assert cell(page, 1, "health").text.endswith("thermal +1")
    assert page.texts("#stages thead .words") == ["switch", "the job"]
    page.all("#stages thead button")[0].click()
    assert "leaf3 is slow" in page.check().one("#node").text


def test_what_was_not_measured_or_is_slow_never_passes(show):
    document = make_check(4, per_node=2)
    skip(document, lambda row: row["host"] == "n0000" and row["sizeof"] == 8)
    skip(document, lambda row: row["rank"] == 2 and row["function"] == "Dot")
    slow_down(document, 0.5, lambda row: row["rank"] == 4 and row["function"] == "Triad")
    document["results"] = [row for row in document["results"] if row["function"] != "allreduce"]
    document["run"]["stages"][-1].update(state="failed", reason="out of memory")
    page = show(document)
    assert {host: cells.get("memory") for host, cells in grid(page).items()} == {
        "n0000": "none",
        "n0001": "partly",
        "n0002": "effect",
        "n0003": None,
    }
    assert {cells["allreduce"] for cells in grid(page).values()} == {"none"}
    assert page.texts("#stages .reason") == ["allreduce could not finish: out of memory"]


def test_fault_without_a_stage_gets_a_column_and_names_stay_text(show):
    document = with_faults(make_check(1, per_node=1), {"host": HOSTILE, "summary": HOSTILE})
    document["ranks"][0]["host"] = HOSTILE
    document["run"]["stages"][-1]["reason"] = HOSTILE
    page = show(document)
    assert page.texts("#stages thead b")[-1] == "other"
    page.one("#stages tbody .is-fail").click()
    assert page.check().texts("#node h2") == [f"{HOSTILE}, other"]
    assert not page.all("img")


def test_case_of_the_job_shows_its_sum_unless_all_ranks_did_one_piece_of_work(show):
    document = make_check(2, per_node=2)
    rows(document, function="one-way", scope="aggregate")[0]["subject"] = "job"
    page = show(document)
    for stage, has_sum in [("network", True), ("allreduce", False)]:
        page.one(f"#pick-{stage}").click()
        assert ("aggregate" in page.one("#figures").text) == has_sum


def test_gpu_whose_links_are_slow_is_the_only_one_marked(show):
    document = make_check(2, per_node=4)
    names = {row["function"] for row in rows(document, benchmark="transfer")}
    links = {name for name in names if name.startswith("peer/") and "2" in name}
    slow_down(document, 0.5, lambda row: row["host"] == "n0001" and row["function"] in links)
    page = show(document)
    assert page.texts("#picker [aria-pressed=true]") == ["peer-links"]
    assert len(page.all("#heat-map .cell")) == 8
    tip = page.tip(page.one("#heat-map .cell.marked"))[0]
    assert "GPU 2" in tip and tip.endswith("on n0001")
