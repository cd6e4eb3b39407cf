"""Judged runs on pretend GPUs and the virtual clock."""

import json

from harness import BUILD, PROGRAM, execute, fake, launcher, on_virtual_clock, run

SMALL = ["--size", "8KiB"]
ON_GPUS = ["--skip", "host-memory"]


def each(count, value, **others):
    """A setting for that many devices: each(3, 1, _2=5) is "1,1,5"."""
    return ",".join(str(others.get(f"_{serial}", value)) for serial in range(count))


def address(serial):
    return f"0000:{0xA0 + serial:02x}:00.0"


class Judged:
    def __init__(self, outcome):
        self.outcome, self.code = outcome, outcome.code
        self.document = json.loads(outcome.out)
        self.verdict = self.document["run"]["verdict"]
        self.faults = self.document["run"]["faults"]

    def passes(self):
        assert (self.code, self.faults) == (0, [])
        return self

    def fault(self, code, severity, cause, serial=None):
        """Asserts the exit code, and that this is the only fault."""
        found = [(f["severity"], f["cause"], f["pci_address"]) for f in self.faults]
        expected = (severity, cause, None if serial is None else address(serial))
        assert (self.code, found) == (code, [expected]), self.document["run"]["findings"]
        assert self.faults[0]["summary"] in self.verdict and self.faults[0]["action"]
        return self.faults[0]

    def blamed(self):
        return sorted((f["cause"], f["pci_address"], f["other_pci_address"]) for f in self.faults)


def environment(count, settings):
    usual = {"devices": ",".join(map(str, range(count))), "delays": each(count, 0.01)}
    return fake(**{**usual, "copy_rates": each(count, 4e9), **settings})


def judge(*arguments, ranks=None, gpus=None, **settings):
    env = environment(gpus or ranks or 1, settings)
    return Judged(run(*arguments, "--format", "json", ranks=ranks, virtual_clock=True, env=env))


def judge_each(arguments, *settings):
    """One rank for each dictionary of settings."""
    command = launcher()
    for own in settings:
        variables = [f"{name}={value}" for name, value in environment(len(settings), own).items()]
        program = on_virtual_clock(*variables, PROGRAM, *arguments, "--format", "json")
        command += ["-n", 1, *program, ":"]
    return Judged(execute(command[:-1]))


def check(*arguments, gpus=1, ranks=None, **settings):
    env = environment(gpus, settings)
    return Judged(
        run("check", *arguments, "--format", "json", ranks=ranks, virtual_clock=True, env=env)
    )


def quick(*arguments, **options):
    return check("--level", "quick", *SMALL, *ON_GPUS, *arguments, **options)


def planting(directory, backend, **faults):
    """The environment that plants faults in a real device: see tests/planting_backend.c."""
    name = f"rankstream-{backend}.so"
    (directory / name).symlink_to(BUILD / "tests/libplanting_backend.so")
    return {
        "RANKSTREAM_BACKEND_PATH": str(directory),
        "PLANT_MODULE": str(BUILD / "lib/rankstream" / name),
        **{f"PLANT_{kind.upper()}": str(value) for kind, value in faults.items()},
    }


def stages(judged):
    return {stage["name"]: stage for stage in judged.document["run"]["stages"]}


def done(judged):
    return [name for name, stage in stages(judged).items() if stage["state"] == "done"]


def rank_rows(judged, function):
    rows = judged.document["results"]
    return [row for row in rows if (row["function"], row["scope"]) == (function, "rank")]


def save_days(directory, *runs):
    """Saves the runs as if they were taken one day apart, and returns their paths."""
    paths = [directory / f"day{day}.json" for day in range(1, len(runs) + 1)]
    for day, (path, judged) in enumerate(zip(paths, runs, strict=True), 1):
        judged.document["run"]["time"] = f"2026-01-{day:02}T12:00:00Z"
        path.write_text(json.dumps(judged.document))
    return paths
