"""A real Slurm on the hosts of hosts.py. Each daemon and each command is the first process of a PID
namespace, so whatever it starts ends with it."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import time

import pytest
from harness import ENVIRONMENT, PROGRAM, ROOT, execute, fake, on_virtual_clock
from hosts import address

# As at many sites, Slurm's name for a node is not its host name.
HOST_OF = {"n1": "h1", "n2": "h2", "n3": "h3", "n4": "h4"}
CONTROLLER = "h6"
GPUS = 2
PATIENCE_SECONDS = 120
# Dot reaches 82% of this peak.
HEALTHY = fake(delays="0.01,0.01", copy_rates="4e9,4e9", peak=1.6e7)

LOGIN = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "OMPI_MCA_btl": "self,vader,tcp",
    "SLURM_PMIX_FENCE": "ring",  # Otherwise Open MPI sometimes crashes: see docs/slurm.md.
}

needs_slurm = pytest.mark.skipif(
    not os.environ.get("RANKSTREAM_SLURM"), reason="ci/checks/62-slurm runs these"
)

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={controller}
SlurmUser=root
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
TmpFS=/run
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
TopologyPlugin=topology/tree
SlurmdParameters=config_overrides
MessageTimeout=30
GresTypes=gpu
{nodes}
PartitionName=all Nodes=ALL Default=YES
"""

TOPOLOGY = """\
SwitchName=leaf1 Nodes=n[1-2]
SwitchName=leaf2 Nodes=n[3-4]
SwitchName=core Switches=leaf[1-2]
"""

# The installed program. It has small sizes, and the pretend GPUs that Slurm lets it see.
WRAPPER = """\
#!/bin/bash
source {directory}/$(hostname).settings
[[ $1 == judge ]] || echo "$*" >>{directory}/$(hostname).calls
visible=$(tr , '\\n' <<<"${{CUDA_VISIBLE_DEVICES-${{ROCR_VISIBLE_DEVICES-$PRESENT}}}}")
export FAKE_DEVICES=$(grep -x "[$PRESENT]" <<<"$visible" | paste -sd ,)
case $1 in
report | judge | compare | topo | --version | --list) ;;
-* | stream | "") set -- "$@" --arraysize 64KiB ;;
*) set -- "$@" --size 64KiB ;;
esac
exec {program} "$@"
"""


def code_lines(page):
    """The lines of a page's code blocks, with continued lines joined."""
    text = re.sub(r"\\\n\s*", "", page.read_text())
    fenced = "".join(re.findall(r"^```.*?\n(.*?)^```", text, re.M | re.S))
    return [*re.findall(r"^ {4,}(.+)", text, re.M), *fenced.splitlines()]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "Slurm did not get there in time"
        time.sleep(0.1)


class Slurm:
    def __init__(self, hosts, directory, gpus):
        self.hosts, self.directory, self.gpus = hosts, directory, gpus
        self.daemons = []

    def on(self, host, script):
        """The words that run a script on that host, with this cluster's files in their places."""
        mounts = f"""mount --bind {self.directory}/{host} /run && mount -t tmpfs tmpfs /dev/shm &&
            mount --bind {self.directory}/{host}/lib /var/lib &&
            mount --bind {self.directory}/etc /etc/slurm &&
            mount --bind {self.directory}/bin /usr/local/bin || exit"""
        contained = ["unshare", "--pid", "--kill-child", "--mount-proc"]
        mortal = ["setpriv", "--pdeathsig", "KILL"]
        shell = ["bash", "-c", f"{mounts}\n{script}\nexit"]
        return [*mortal, *self.hosts.enter(host), *contained, *shell]

    def shell(self, script, host=CONTROLLER, env=None, **options):
        return execute(self.on(host, script), env=LOGIN | (env or {}), **options)

    def install(self, name, text):
        (self.directory / "bin" / name).write_text(text)
        (self.directory / "bin" / name).chmod(0o755)

    def plant(self, node, present="0,1", **faults):
        """Sets which GPUs the node has, and what is wrong with them."""
        settings = {**HEALTHY, **fake(**faults), "PRESENT": present, "OMP_WAIT_POLICY": "passive"}
        exports = shlex.join(f"{name}={value}" for name, value in settings.items())
        (self.directory / f"{HOST_OF[node]}.settings").write_text(f"export {exports}\n")

    def lines_of(self, node, kind):
        """What the node has run (calls) or logged (syslog)."""
        path = self.directory / f"{HOST_OF[node]}.{kind}"
        return path.read_text().splitlines() if path.exists() else []

    def kept(self, node):
        """The runs that the node has kept."""
        paths = sorted(self.directory.glob(f"{HOST_OF[node]}/lib/rankstream/runs/*.json"))
        return [json.loads(path.read_text())["run"] for path in paths]

    def failed(self, node):
        """The node's values of rankstream_host_failed."""
        path = self.directory / HOST_OF[node] / "lib/prometheus/node-exporter/rankstream.prom"
        return re.findall(r"^rankstream_host_failed.* (.)$", path.read_text(), re.M)

    def nodes(self, field):
        listed = self.shell(f"sinfo --noheader --Node --format='%N {field}'").out
        return dict(line.split(" ", 1) for line in listed.splitlines())

    def drained(self):
        """The reason of each node that has one."""
        return {node: reason for node, reason in self.nodes("%E").items() if reason != "none"}

    def reset(self):
        """Makes all nodes healthy and idle."""
        program = shlex.join(on_virtual_clock(str(PROGRAM)))
        self.install("rankstream", WRAPPER.format(directory=self.directory, program=program))
        self.install("logger", f'#!/bin/bash\necho "$*" >>{self.directory}/$(hostname).syslog\n')
        for node in HOST_OF:
            self.plant(node)
        self.shell("scancel --user root; scontrol update nodename=n[1-4] state=undrain")
        wait_for(lambda: self.nodes("%T") == dict.fromkeys(HOST_OF, "idle"))
        for pattern in "*.calls", "*.syslog", "*/lib/rankstream/runs/*.json":
            for record in self.directory.glob(pattern):
                record.unlink(missing_ok=True)

    def start_daemon(self, host, command):
        with open(self.directory / "daemons.log", "a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.daemons.append(
                subprocess.Popen(self.on(host, command), env=ENVIRONMENT, **streams)
            )

    def start(self, more_configuration):
        directory, etc = self.directory, self.directory / "etc"
        etc.mkdir()
        (directory / "bin").mkdir()
        for script in ROOT.glob("examples/*.sh"):
            (etc / script.name).symlink_to(script)
        for gpu in range(self.gpus):
            (directory / f"gpu{gpu}").symlink_to("/dev/null")
        nodes = "\n".join(
            f"NodeName={node} NodeHostname={host} NodeAddr={address(host)} CPUs=8 "
            + (f"Gres=gpu:{self.gpus}" if self.gpus else "")
            for node, host in HOST_OF.items()
        )
        usual = CONFIGURATION.format(controller=CONTROLLER, directory=directory, nodes=nodes)
        (etc / "slurm.conf").write_text(usual + more_configuration)
        if self.gpus:
            (etc / "gres.conf").write_text(f"Name=gpu File={directory}/gpu[0-{self.gpus - 1}]\n")
        (etc / "topology.conf").write_text(TOPOLOGY)
        # Slurm loads a plug-in for cgroups even if it uses none, and that for v2 needs systemd.
        (etc / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (etc / "munge.key").write_bytes(os.urandom(128))

        munged = "/usr/sbin/munged -F --force --key-file=/etc/slurm/munge.key --seed-file=/run/seed"
        for host in [CONTROLLER, *HOST_OF.values()]:
            (directory / host / "munge").mkdir(parents=True)
            (directory / host / "lib/prometheus/node-exporter").mkdir(parents=True)
            self.start_daemon(host, munged)
            wait_for((directory / host / "munge/munge.socket.2").exists)
        self.start_daemon(CONTROLLER, "/usr/sbin/slurmctld -D")
        for node, host in HOST_OF.items():
            self.start_daemon(host, f"/usr/sbin/slurmd -D -N {node}")


@contextlib.contextmanager
def running_slurm(hosts, directory, more_configuration="", gpus=GPUS):
    slurm = Slurm(hosts, directory, gpus)
    try:
        slurm.start(more_configuration)
        yield slurm
    finally:
        for daemon in slurm.daemons:
            daemon.kill()
            daemon.wait()
