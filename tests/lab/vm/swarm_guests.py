"""The swarm that the VM tests and the demo boot, and Docker's own view of it."""

import json
import os
from pathlib import Path

from lab.clouds.aws.guests import BUCKET
from lab.wait import until

USER_DATA = f"""\
#muster
[Cluster]
Type=swarm
Name=prod
Size=3
Store=s3://{BUCKET}/prod

[Volume data]
Device=serial:data
Where=/srv/data
Bind=docker:/var/lib/docker containerd:/var/lib/containerd

[Signal]
Type=cloudformation
"""

# Under emulation, firewall rules and chatter cost dockerd more time than the swarm does.
IMAGE = {"files": {"/etc/docker/daemon.json": '{"iptables": false, "log-level": "warn"}\n'},
         "enable": ["docker.service"]}


def with_newer_dockerd(options):
    files = {**options.get("files", {}), "/usr/sbin/dockerd": '#!/bin/sh\nexec /usr/local/bin/dockerd "$@"\n'}
    return {**options, "files": files, "programs": [Path(os.environ["NEWER_DOCKERD"])]}


def as_worker(user_data):
    return user_data.replace("Size=3\n", "Size=3\nRole=worker\n")


def call(guest, method, path, body=None):
    """(status, JSON) from Docker's API. The docker command takes many times as long to start."""
    argv = ["curl", "--silent", "--max-time", "120", "--unix-socket", "/run/docker.sock", "--request", method,
            "--write-out", "\n%{http_code}", f"http://docker{path}"]
    if body is not None:
        argv += ["--header", "Content-Type: application/json", "--data", json.dumps(body)]
    text, _, status = guest.run(*argv, check=False).stdout.rpartition("\n")
    return int(status), json.loads(text) if text.strip() else None


def get(guest, path):
    """Tries again through an election."""
    return until(lambda: (answer := call(guest, "GET", path))[0] == 200 and answer,
                 f"{path} on {guest.name}", longest_pause=3)[1]


def node_id(guest):
    return get(guest, "/info")["Swarm"]["NodeID"]


def nodes(manager):
    """{id: (host name, what it is)}, which is a manager's reachability or a worker's state."""
    return {node["ID"]: (node["Description"].get("Hostname"),
                         node.get("ManagerStatus", {}).get("Reachability", node["Status"]["State"]))
            for node in get(manager, "/nodes")}


def wait_nodes(managers, workers=()):
    """Waits until the swarm lists exactly these, all well. Returns {guest name: node id}."""
    wanted = sorted([(guest.name, "reachable") for guest in managers] + [(w.name, "ready") for w in workers])
    listed = {}

    def matches():
        listed.clear()
        listed.update(nodes(managers[0]))
        return sorted(listed.values(), key=str) == wanted
    try:
        until(matches, f"the nodes {wanted}", longest_pause=3)
    except TimeoutError as error:
        raise TimeoutError(f"{error}; the swarm lists {listed}") from None
    return {name: node for node, (name, _) in listed.items()}


def import_busybox(guest):
    guest.run("curl", "--silent", "--fail", "--unix-socket", "/run/docker.sock", "--data-binary",
              "@/usr/share/lab/busybox.tar", "--header", "Content-Type: application/x-tar",
              "http://docker/images/create?fromSrc=-&repo=busybox")


def nodes_with_tasks(manager):
    return sorted(task["NodeID"] for task in get(manager, "/tasks") if task["Status"]["State"] == "running"
                  and task["DesiredState"] == "running")


def says(guest):
    """What the cluster step last said."""
    record = guest.run("cat", "/run/muster/step-cluster.json", check=False).stdout
    return json.loads(record) if record else {"state": "pending", "detail": ""}


def wait_says(guest, text):
    return until(lambda: text in (detail := says(guest)["detail"]) and detail,
                 f"muster on {guest.name} to say {text!r}", longest_pause=2)


def wait_member(guest):
    until(lambda: says(guest)["state"] == "done", f"{guest.name} to be a member", longest_pause=2)


def muster_log(guest):
    return guest.journal("--identifier=muster")


def filter_dockerd(guest, *rule):
    """Adds a rule for dockerd's packets to the managers. muster's own pass, so it still calls for a join."""
    guest.run("iptables", "--wait", "--append", "OUTPUT", "--protocol", "tcp", "--dport", "2377",
              "--match", "cgroup", "--path", "system.slice/docker.service", *rule)


def clear_filters(guest):
    guest.run("iptables", "--wait", "--flush", "OUTPUT")
