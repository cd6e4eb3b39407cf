"""--config, --accept and --host."""

import pytest
from fleets import Fleet, findings, node_check
from harness import fake, needs_json, run, run_each
from judging import SMALL, environment

pytestmark = [
    needs_json,
    pytest.mark.skipif(
        "libyaml" in run("judge", "--config", "/dev/null").err, reason="needs a build with libyaml"
    ),
]
# A pretend GPU's Triad runs at 2.46 MB/s.
SITE = """\
expect-devices: 2          # for every node
rules:
  - match: {model: "*H100*"}
    min-bandwidth: triad=3MB/s
  - match: {host: "small*"}
    expect-devices: 1
  - match: {host: n17}
    accept: ecc
"""
H100 = "NVIDIA H100 PCIe,NVIDIA H100 PCIe"


@pytest.fixture
def site(tmp_path):
    def write(text=SITE):
        (tmp_path / "site.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return ["--config", tmp_path / "site.yaml"]

    return write


def memory_check(host, *arguments, **settings):
    return node_check(host, "--only", "inventory,health,memory", *arguments, **settings)


def test_each_model_has_its_own_floor(site):
    memory_check("n1", *site()).passes()
    assert memory_check("n1", *site(), names=H100).code == 4


def test_a_rule_overrides_the_keys_outside_the_rules(site):
    memory_check("small1", *site(), gpus=1).passes()
    fault = memory_check("big1", *site(), gpus=1).fault(1, "fail", "missing")
    assert "site.yaml, line 1 asks for 2" in fault["summary"]


@pytest.mark.parametrize(("first", "second", "code"), [(3, 1, 0), (1, 3, 4)])
def test_a_later_rule_overrides_an_earlier_one(site, first, second, code):
    rule = "  - {{match: {{host: n1}}, min-bandwidth: triad={}MB/s}}\n"
    text = f"rules:\n{rule.format(first)}{rule.format(second)}min-bandwidth: {first}MB/s\n"
    assert memory_check("n1", *site(text)).code == code


def test_the_command_line_overrides_the_file(site):
    memory_check("n1", *site(), "--min-bandwidth", "triad=1MB/s", names=H100).passes()
    memory_check("n1", *site(), "--expect-devices", 1, gpus=1).passes()
    memory_check("n1", *site("skip: memory\n")).passes()
    options = site("label: file\nmin-time: 500\nlevel: soak\nonly: [compute]\ncsv: yes\n")
    document = memory_check("n1", *options, "--label", "line", "-n", 3).passes().document
    assert (document["run"]["label"], document["run"]["level"]) == ("line", "quick")
    assert {row["function"] for row in document["results"]} == {"Triad"}


def test_a_list_repeats_an_option(site):
    text = "skip: [memtest, compute]\nmin-bandwidth:\n  - triad=1MB/s\n  - h2d/*=9GB/s\n"
    options = ["--level", "quick", *SMALL, *site(text), "--csv"]
    outcome = run("check", *options, virtual_clock=True, env=environment(1, {}))
    assert {row["function"][:3] for row in outcome.rows(status="slow")} == {"h2d"}
    assert not outcome.rows(benchmark="memtest") and not outcome.rows(benchmark="compute")


def test_an_accepted_cause_warns_on_that_host_alone(site):
    fault = memory_check("n17", *site(), ecc="0,1", culprit=1).fault(0, "warn", "ecc", 1)
    assert fault["summary"].endswith("site.yaml, line 8)") and "accepted" in fault["summary"]
    memory_check("n18", *site(), ecc="0,1", culprit=1).fault(4, "fail", "ecc", 1)


def test_an_accepted_fault_hides_no_other(site):
    judged = memory_check("n17", *site(), ecc="0,1", culprit=1, delays="0.01,0.02")
    assert findings(judged) == [("n17", "fail", "slow"), ("n17", "warn", "ecc")]


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("gpu017", True),
        ("GPU017.example.org", True),
        ('"gpu[001-016,017]"', True),
        ("[login1, gpu01?]", True),
        ('"gpu[1-20]"', False),
        ('"gpu[001-016]"', False),
        ("gpu01", False),
    ],
)
def test_a_host_matches_by_name_pattern_or_range(site, pattern, matches):
    options = site(f"rules:\n- match: {{host: {pattern}}}\n  expect-devices: 4\n")
    assert memory_check("gpu017.example.org", *options).code == matches


def test_the_saved_run_holds_the_rules_that_applied(site):
    limits = memory_check("n17", *site()).document["run"]["policy"]["limits"]
    assert [(limit["option"], limit["source"][-6:]) for limit in limits] == [
        ("expect-devices", "line 1"),
        ("accept", "line 8"),
    ]


def test_explain_cites_the_line(site, tmp_path):
    path = Fleet(tmp_path).add(memory_check("n1", names=H100))
    assert "site.yaml, line 4, min-bandwidth" in run("judge", path, *site(), "--explain").out


def test_judge_s_site_file_replaces_the_run_s_own(site, tmp_path):
    path = Fleet(tmp_path).add(memory_check("n1", *site(), names=H100))
    assert run("judge", path).code == 4
    run("judge", path, *site("# nothing\n")).succeeded()


@pytest.mark.parametrize(
    "command",
    [
        ["stream"],
        ["stream", "--only", "Copy"],
        ["latency"],
        ["transfer"],
        ["check", "--level=quick"],
    ],
)
def test_one_file_serves_every_command_and_level(site, command):
    text = (
        "level: soak\nexpect-hosts: n[1-2]\nmax-deviation: 5\nskip: host-memory\nfloat: true\n"
        "only: [inventory, memory]\ntolerance: 3\n"
        "min-bandwidth: [1MB/s, triad=1MB/s, network/*=20GB/s]\nexpect-devices: 1\n"
    )
    options = [*SMALL, "-n", 2, *site(text)]
    run(*command, *options, virtual_clock=True, env=environment(1, {})).succeeded()


def test_a_floor_of_the_file_holds_for_a_benchmark(site):
    options = site("min-bandwidth: scale=1GB/s\n")
    outcome = run(*SMALL, "-n", 2, "--csv", *options, virtual_clock=True, env=fake(delays=0.01))
    assert (outcome.code, [r["function"] for r in outcome.rows(status="slow", scope="rank")]) == (
        4,
        ["Mul"],
    )


def test_a_check_names_a_floor_that_met_no_rate(site):
    judged = memory_check("n1", *site("min-bandwidth: traid=1TB/s\n"))
    assert "line 1: no rate of traid" in " ".join(judged.document["run"]["unchecked"])


def test_a_rule_may_ask_for_no_gpus(site):
    options = site("expect-devices: 2\nrules:\n- {match: {host: cpu*}, expect-devices: 0}\n")
    assert [memory_check(host, *options, devices="").code for host in ("cpu1", "gpu1")] == [0, 1]


def test_a_prolog_s_share_is_not_counted(site):
    share = {"CUDA_VISIBLE_DEVICES": "1"}
    memory_check("n1", *site(), gpus=1, env=share).passes()
    assert memory_check("n1", "--expect-devices", 2, gpus=1, env=share).code == 1
    assert memory_check("n1", *site(), gpus=1, env={"CUDA_VISIBLE_DEVICES": "0,1"}).code == 1


@pytest.mark.parametrize(
    "saved",
    [
        SITE.replace("\n", "\r\n").encode(),
        SITE.encode("utf-8-sig"),
        SITE.encode("utf-16"),
        SITE.replace("expect-devices", "Expect-Devices").replace("match", "MATCH").encode(),
        SITE.replace("rules", "Rules").replace("host", "Host").rstrip().encode(),
        f"{SITE}\n\n...\n".encode(),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(site, saved):
    clean = memory_check("n17", *site()).document["run"]["policy"]
    assert memory_check("n17", *site(saved)).document["run"]["policy"] == clean


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("label: a\nexpect-device: 8\n", 2, "no command has an option"),
        ("\nexpect-devices: many\n", 2, "expected a whole number"),
        ("expect-devices: [1, 2]\n", 1, "not a list"),
        ("expect-devices:\n", 1, "needs a value"),
        ("level: fast\n", 1, "expected quick"),
        ("only: memroy\n", 1, "expected inventory"),
        ("radix: 0\n", 1, "expected a whole number"),
        ("explain: maybe\n", 1, "true or false"),
        ("accept: [ecc,\n  eec]\n", 2, "expected wrong-values"),
        ("accept: ecc\nACCEPT: xid\n", 2, "given twice"),
        ("config: other.yaml\n", 1, "command line"),
        ("help: true\n", 1, "command line"),
        ("list: true\n", 1, "command line"),
        ("- a\n", 1, "expected keys"),
        ("rules: all\n", 1, "list of rules"),
        ("rules:\n- accept: ecc\n", 2, "needs a match"),
        ("rules:\n- match: {rack: a}\n  accept: ecc\n", 2, "only host and model"),
        ("rules:\n- match: {host: n1}\n  level: soak\n", 3, "only limits"),
        ("rules:\n- match: {model: *H100*}\n", 2, "quotation marks"),
        ('rules:\n- match: {host: "n[1-"}\n', 2, "names of hosts"),
        ("label: a\n\tlevel: soak\n", 2, "tab"),
        ("label: a\n---\nlabel: b\n", 3, "one document"),
        (b"label: a\nlabel: \xff\n", 2, "UTF-8"),
        pytest.param("label: " + "[" * 100000, 1, "needs a value", id="nested"),
    ],
)
def test_a_mistake_is_refused_with_its_line(site, text, line, words):
    run("check", *site(text)).refused(2, f"site.yaml: line {line}: ", words)


def test_a_file_over_the_limit_is_refused(site):
    memory_check("n1", *site("#" * 2**20)).passes()
    run("check", *site("#" * (2**20 + 1))).refused(2, "at most 1 MiB")
    run("check", "--config", "/dev/zero").refused(2, "at most 1 MiB")


@pytest.mark.mpi
@pytest.mark.parametrize("ranks", [(0, 1), (1, 0), (1, 2)])
def test_a_limit_that_not_all_ranks_have_is_refused(site, ranks):
    limits = [[], ["--min-bandwidth", "9TB/s"], site("min-bandwidth: 1MB/s\n")]
    outcome = run_each(*(([*SMALL, "-n", 2, *limits[rank]], {}) for rank in ranks))
    outcome.refused(2, "--min-bandwidth differs from rank 0's")


def test_a_file_that_is_not_there_is_refused(tmp_path):
    run("check", "--config", tmp_path / "none.yaml").refused(2, "none.yaml: No such file")
