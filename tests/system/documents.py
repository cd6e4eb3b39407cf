"""Saved runs for tests: real ones, and made-up ones of any size."""

import json
import sys

from harness import ROOT, fake, run

sys.path.append(str(ROOT / "bench"))
from made_up import add_fault, make_check, make_run, plant_faults, slow_down, timed

__all__ = ["make_check", "plant_faults", "slow_down"]

HOSTILE = "=1,\"</script><img src=x onerror='alert(1)'>\t&#60;{{data}}%s\\é\n"


def write(path, document):
    path.write_text(json.dumps(document))
    return path


def measure(*arguments, ranks=None, **settings):
    """The JSON of a quick run on the test back end."""
    quick = ["-s", 1000, "-n", 3, "--format", "json"]
    return json.loads(run(*quick, *arguments, ranks=ranks, env=fake(**settings)).succeeded().out)


def with_faults(document, *faults):
    """Each fault gives only the keys that matter to the test."""
    for fault in faults:
        add_fault(document, **fault)
    return document


def report(directory, *documents, options=()):
    paths = [write(directory / f"{i}.json", document) for i, document in enumerate(documents)]
    return run("report", *paths, *options).succeeded()


def rows(document, **cells):
    return [row for row in document["results"] if all(row[k] == v for k, v in cells.items())]


def all_pairs(rank_count, slow_pair):
    """A made-up p2p run in which one link reaches half the rate of the others."""
    document = make_run(rank_count, per_node=rank_count)
    case = {"benchmark": "p2p", "function": "send", "n_elements": 10**9, "sizeof": 1}
    aggregate, own = rows(document, function="Copy")[:2]
    whole = {"name": "send", "source": 0, "destination": 0}
    pairs = [(a, b) for a in range(rank_count) for b in range(rank_count) if a != b]
    document["results"] = [{**aggregate, **case, "matrix": whole}] + [
        timed(
            {**own, **case, "rank": a, "peer": b}, 10**9, 0.01 * (1 + ((a, b) == slow_pair)), None
        )
        for a, b in pairs
    ]
    return document


def add_faults_and_health(document):
    fault = {"severity": "fail", "cause": "slowdown", "summary": "rank 3 is slow", "ranks": [3]}
    fault |= {"measured": 2e12, "required": 3e12, "unit": "bytes/s", "since_seconds": 7.5}
    fault |= {"evidence": ["It is hot."], "action": "Cool it.", "stage": "memory"}
    names = "host other_host pci_address other_pci_address uuid serial interface switch"
    fault |= {key: key[:15] for key in [*names.split(), "other_switch", "case"]}
    document["run"].update(faults=[fault], unchecked=["one rank was alone"], first_rank=4)
    stages = [{"name": "memory", "state": "done", "seconds": 2.5, "reason": None}]
    stages += [{"name": "network", "state": "skipped", "seconds": None, "reason": "one node"}]
    document["run"].update(level="quick", stages=stages)

    rank = document["ranks"][3]
    names = "serial vbios kernel_driver failure interface switch_path cpu_model memory_policy"
    rank |= {key: key for key in names.split()} | {"state": "broken"}
    names = "node_devices memory_bytes power_limit_watts default_power_limit_watts interface_errors"
    rank |= {
        key: len(key) for key in [*names.split(), "interface_bits_per_sec", "host_memory_bytes"]
    }
    rank |= {"partition": True, "far_from_device": True}
    names = "was_read thermal_slowdown hardware_slowdown power_brake remap_pending remap_failed"
    rank["health"] |= dict.fromkeys(names.split(), True) | {"not_checked": "NVLinks or XGMI links"}
    names = """new_ecc_corrected new_pcie_replays other_processes fabric_links_up pcie_generation
        pcie_width max_pcie_generation max_pcie_width peers peers_lacking pcie_bytes_per_sec
        linked_peers_lacking"""
    rank["health"] |= {key: len(key) for key in names.split()}
    document["pair_devices"] = [{key: value for key, value in rank.items() if key != "rank"}]


def with_everything():
    """A made-up run with a value in every key, and a row of every kind."""
    document = make_run(4, per_node=2, sizes=[2**10, 2**28])
    document["run"].update(
        outcome="slow",
        verdict="slow: rank 3",
        cut_short=True,
        commit="0123456789ab",
        findings=["rank 3 is slow", "so is rank 2"],
        remarks=["devices were chosen"],
    )
    document["ranks"][1]["threads"] = 8
    document["ranks"][3].update(device_ranks=2)
    document["ranks"][3]["health"] = {
        "lowest_clock_mhz": 1410,
        "highest_clock_mhz": 1980,
        "lowest_memory_clock_mhz": 2619,
        "highest_celsius": 86,
        "throttle_reasons": "power, heat",
        "ecc_enabled": True,
        "ecc_corrected": 2**40,
        "ecc_uncorrected": 1,
    }
    for row in rows(document, scope="aggregate", n_elements=2**28):
        row["trace"] = [
            {
                "elapsed_seconds": 0.5 + minute * 60,
                "avg_runtime": row["avg_runtime"] * (1.25 if minute > 5 else 1),
                "lowest_clock_mhz": 1410 if minute > 5 else 1980,
                "highest_celsius": 77 + minute,
            }
            for minute in range(10)
        ]
    rows(document, function="Triad")[-1].update(status="slow", note="under the floor")
    for row in rows(document, scope="aggregate"):
        row.update({"batch": 64, "level": "L2"} if "trace" not in row else {"level": "memory"})

    document["results"] += [
        {**row, "host": row["host"] and f"n{row['rank'] // 2:04}"}
        for row in all_pairs(4, (1, 2))["results"]
    ]
    aggregate, *_, own = rows(document, function="Copy", n_elements=2**10)
    for source, destination in [(0, 1), (1, 0), (1, 1)]:
        case = {"benchmark": "transfer", "function": f"chase/{source}/{destination}", "sizeof": 1}
        cell = {"name": "chase", "source": source, "destination": destination}
        document["results"] += [
            {**aggregate, **case, "latency": True, "matrix": cell},
            {**own, **case},
        ]
    for row in document["results"][-2:]:
        row.update(dict.fromkeys(key for key in row if "runtime" in key or "bytes" in key))
        row.update(status="skipped", note="no peer access")

    subjects = {"stream": "device", "p2p": "rank-pair", "transfer": "device-pair"}
    for row in rows(document, scope="aggregate"):
        cell = row["matrix"] if row["benchmark"] == "transfer" else {}
        row.update(
            subject=subjects[row["benchmark"]],
            metric="time" if row["latency"] else "rate",
            aggregation="slowest" if cell else "sum",
            comparison_group=cell.get("name", row["function"]),
            arrays=3 if row["benchmark"] == "stream" else None,
            source=cell.get("source"),
            destination=cell.get("destination"),
        )
    rows(document, function="Add")[-1].update(
        group_runtime=0.001,
        lagging=True,
        retested_alone=True,
        disturbed=True,
        floor_bytes_per_sec=10**12,
        retest_runtime=0.003,
        best_stretch_runtime=0.001,
        worst_stretch_runtime=0.002,
        slow_since_seconds=7.5,
    )
    document["results"][-1].update(link="NV12+PHB", link_failed=True)
    rows(document, function="send", scope="aggregate")[0].update(
        tests_network=True, stage="network", bus_factor=2
    )
    for row in rows(document, function="send"):
        row["bus_bytes_per_sec"] = 2 * row["max_bytes_per_sec"]
    add_faults_and_health(document)
    for row in rows(document, function="Mul"):
        row.update(threads=8, load_bytes_per_sec=10**9)
    return document


def with_records(document):
    """Adds what runs hold since release 1.2, but for the keys that a reader derives."""
    plan = {"command": "check", "size_bytes": 2**20, "num_times": 5, "min_seconds": 2.5}
    plan |= {"timeout_seconds": 9.5, "names_devices": True}
    policy = {"built_in": True, "unit": "GiB", "baseline": "old.json", "baseline_refusal": "why"}
    rule = {"source": "site.yaml, line 4", "rule": 1, "host": "n[1-2]", "model": "*", "origin": 1}
    policy |= {"limits": [{"option": "min-bandwidth", "cases": "tri*", "value": 2e12, **rule}]}
    fact = {"node": 0, "owner": "port", "subject": "mlx5_0", "name": "errors", "value": 255}
    document["facts"] = [fact | {"gain": 2, "text": "link_downed"}]
    event = {"kind": "hang", "place": "pair", "stage": "memory", "step": "Triad", "text": "it hung"}
    event |= {"rank": 0, "other_rank": 1, "pci_address": "0000:01:00.0", "serial": "7", "count": 8}
    event |= {"uuid": document["ranks"][0]["uuid"], "other_uuid": document["ranks"][1]["uuid"]}
    document["run"].update(plan=plan, policy=policy, events=[event | {"ends_device": True}])
    document["run"].update(unfinished=True, headline="slow")
    document["run"]["stages"][0].update(options="stream numtimes=5", named=True, due=True)
    document["run"]["faults"][0].update(step="Triad", expected_count=8, given=True)
    document["run"]["faults"][0].update(fact="rate", least_value=400)
    document["ranks"][3].update(slurm_name="n3", sees_share=True, origin=1, stages_due=3)
    document["ranks"][3].update(pair_device=True)
    document["ranks"][3].update(measured_at="2026-01-01T11:00:00Z")
    document["ranks"][3].update(failed_stage="memory", failed_step="Triad")
    document["ranks"][3]["health"].update(lost=True)
    row = rows(document, function="Add")[-1]
    attempts = [{"min_runtime": 0.002, "median_runtime": 0.004}]
    attempts += [{"min_runtime": 0.002, "median_runtime": 0.003, "alone": True}]
    row.update(attempts=attempts, wrong_values=3, note="it is slow", shortfall="is slow")
    row.update(baseline_min_runtime=0.001, baseline_runtime=0.002, baseline_of_others=True)
    word = {"offset": 8, "expected": f"{2**63:#018x}", "read": f"{0:#018x}"}
    row.update(wrong_words=[word | {"read_again": f"{1:#018x}"}], idle_multiprocessors=2)
    document["ranks"][3].update(compute_untried=True)
    document["ranks"][3]["health"].update(highest_memory_celsius=71, highest_watts=699)
    aggregate, *_, own = rows(document, function="Dot", n_elements=2**10)
    tested = {"function": "memtest", "tested_bytes": 2**30, "memory_bytes": 2**31}
    matrices = {"function": "matrices", "flops": 1e12, "bytes": None, "max_bytes_per_sec": None}
    document["results"] += [{**aggregate, **tested, "stage": "memtest"}, {**own, **tested}]
    document["results"] += [{**aggregate, **matrices, "metric": "flops"}, {**own, **matrices}]
    return document


def assert_holds(now, then, place=""):
    """Later releases may add keys, but lose or change none."""
    if isinstance(then, dict):
        for key in then.keys() - {"schema_version"}:
            assert_holds(now[key], then[key], f"{place}.{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{index}]")
    else:
        assert now == then, place
