"""A fault stays open until the same part has passed a run that could have shown it."""

import pytest
from harness import needs_json, run
from judging import SMALL, address, check, each, quick, save_days

pytestmark = needs_json


@pytest.fixture
def drained(tmp_path):
    def drained(*runs):
        return run("report", "--format", "drain", *save_days(tmp_path, *runs)).succeeded().out

    return drained


def soak(*arguments, **settings):
    options = ["--level", "soak", "--only", "memory", *SMALL]
    return check(*options, *(arguments or ["--min-time", 60]), **{"delays": 0.05, **settings})


def test_ecc_errors_need_a_reading_of_the_same_gpu_or_of_its_successor(drained):
    bad = quick(gpus=2, ecc="0,2", culprit=1)
    assert drained(bad, quick("--device", 0, gpus=2))
    assert drained(bad, quick(gpus=2, unreadable="ecc", culprit=1))
    assert drained(bad, quick(gpus=1))
    assert not drained(bad, quick("--device", 1, gpus=2))
    successor = quick(gpus=2)
    successor.document["ranks"][1]["uuid"] = "GPU-new"
    assert not drained(bad, successor)


def test_a_slow_gpu_must_reach_the_speed_that_it_missed(drained):
    slow = {"gpus": 4, "delays": each(4, 0.01, _2=0.02)}
    bad = quick(**slow)
    assert address(2) in drained(bad, quick("--device", 2, **slow).passes())
    assert not drained(bad, quick("--device", 2, gpus=4))


def test_a_fault_needs_its_own_stage(drained):
    bad = quick(gpus=2, fail="queue_copy:1", culprit=1)
    assert drained(bad, check("--only", "health", gpus=2))
    assert drained(bad, quick("--only", "health,memory", gpus=2))
    assert not drained(bad, quick("--only", "memory", gpus=2), quick(gpus=2))


def test_wrong_values_need_the_same_kernel_at_the_same_size(drained):
    def memory(size, **settings):
        return check("--only", "memory", "--size", size, **settings)

    bad = memory("100kB", fault="one-wrong:Add")
    assert drained(bad, quick("--only", "memory", "--size", "100kB"))
    assert drained(bad, memory("94kB"))
    assert not drained(bad, memory("96kB"))


def test_what_a_soak_has_found_needs_a_soak(drained):
    late = soak(fault="one-wrong:Nstream", fault_from=100)
    slowdown = soak("--min-time", 60, "--min-bandwidth", 0.15, stall="600,10")
    for bad in late, slowdown:
        assert drained(bad, quick())
        assert drained(bad, soak("--min-time", 1))
        assert not drained(bad, soak())


def test_missing_gpus_must_be_back(drained):
    bad = quick("--expect-devices", 4, "--only", "inventory", devices="")
    assert drained(bad, quick("--only", "inventory", devices=""))
    assert drained(bad, quick(gpus=3))
    assert not drained(bad, quick(gpus=4))


def test_a_cause_of_a_later_release_goes_by_its_severity(drained):
    bad = quick(ecc="0,2")
    bad.document["run"]["faults"][0]["cause"] = "not-yet-known"
    assert "\tnot-yet-known" in drained(bad)
    bad.document["run"]["faults"][0]["severity"] = "warn"
    assert not drained(bad)
