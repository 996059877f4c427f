"""The memory of three idle etcd members' agents, once a minute, beside curl holding one connection to etcd.

Each round is a minute, so a long run is `--rounds 90`.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from lab.bench import report, rounds
from lab.cloud import Cloud
from lab.scaling import Voters

SETTLING = 30
FIELDS = {"VmRSS": "Resident memory of an idle member's agent", "RssAnon": "The part that is no shared file's"}


def mib(pid, field):
    line, = (line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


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
                   "curl": [each[field] for each in floors]}, "MiB")
