"""The memory of three idle etcd members' agents, once a minute, beside curl holding one connection to etcd.

A lone member in a guest is measured too: under systemd each step is started afresh, and maps more than a fork does.
Each round is a minute, so a long run is `--rounds 90`.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from lab.bench import report, rounds
from lab.clouds.aws import Cloud
from lab.local.scaling import Voters
from lab.vm.timed_boots import boot, build
from lab.vm import Lab

SETTLING = 30
FIELDS = {"VmRSS": "Resident memory of an idle member's agent", "RssAnon": "The part that is no shared file's"}


def mib_in(status, field):
    line, = (line for line in status.splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def mib(pid, field):
    return mib_in(Path(f"/proc/{pid}/status").read_text(), field)


def largest(node, field):
    return max(mib(pid, field) for pid, name in node.children().items() if name != "etcd")


def watch_with_curl(node):
    keys = node.data / "muster"
    return subprocess.Popen(["curl", "--silent", "--no-buffer", "--cacert", keys / "ca.crt", "--cert",
                             keys / "member.crt", "--key", keys / "member.key", "--data",
                             '{"create_request":{"key":"YQ=="}}', f"https://{node.address}:2379/v3/watch"],
                            stdout=subprocess.PIPE)


def floor(node):
    with watch_with_curl(node) as curl:
        assert b"created" in curl.stdout.readline()
        held = {field: mib(curl.pid, field) for field in FIELDS}
        curl.kill()
    return held


def under_systemd():
    built = build("muster-ready.target", {"/etc/muster/muster.conf": "[Cluster]\nType=etcd\nName=prod\n"})
    with tempfile.TemporaryDirectory() as directory, Lab(directory, built) as lab:
        guest = boot(lab.guest())
        time.sleep(SETTLING)
        return guest.read(f"/proc/{guest.unit('muster-cluster.service', 'MainPID')}/status")


in_guest = under_systemd()
with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, Voters(directory, cloud) as voters:
    nodes = voters.form(3)
    time.sleep(SETTLING)
    minutes = []
    for minute in range(rounds() + 1):
        time.sleep(60 if minute else 0)
        minutes.append({field: [largest(node, field) for node in nodes] for field in FIELDS})
    floors = [floor(node) for node in nodes]

for field, title in FIELDS.items():
    report(title, {"at first": minutes[0][field], f"{rounds()} minutes later": minutes[-1][field],
                   "throughout": [value for each in minutes for value in each[field]],
                   "under systemd": [mib_in(in_guest, field)],
                   "curl": [each[field] for each in floors]}, "MiB")
