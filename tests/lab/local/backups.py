"""What the tests of snapshots and restores share, the drill among it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.local.checks import assert_one_cluster

BINARIES = [path for path in os.environ.get("ETCD_BINARIES", "").split(":") if path] or [shutil.which("etcd") or "etcd"]
OLDEST, NEWEST = BINARIES[0], BINARIES[-1]
BUMP = 10 ** 9


def each_version(long_unless=None):
    return pytest.mark.parametrize("binary", [
        pytest.param(path, id=Path(path).parent.name, marks=[] if long_unless in (None, path) else [pytest.mark.long])
        for path in BINARIES])


def tool_of(binary):
    newer = Path(binary).with_name("etcdutl")
    return newer if newer.exists() else newer.with_name("etcdctl")


def can_bump(binary):
    return tool_of(binary).name == "etcdutl"


def status_of(binary, path):
    """By etcd's own tool."""
    return json.loads(subprocess.run([tool_of(binary), "snapshot", "status", "-w", "json", path], env={},
                                     capture_output=True, check=True).stdout)


def succeed(node, *arguments):
    result = node.muster(*arguments)
    assert result.returncode == 0, result.stderr
    return result


def snapshot(node, *arguments):
    """Returns its URL or path."""
    return succeed(node, "snapshot", *arguments).stdout.strip()


def use_vault(group):
    """A SnapshotStore= of its own."""
    (group.directory / "vault").mkdir()
    group.configure(**{group.engine.section: {"SnapshotStore": f"file://{group.directory}/vault"}})


def destroy_everything(group):
    """Every node, its data, and Store=."""
    for node in group.nodes:
        node.kill()
        shutil.rmtree(node.data, ignore_errors=True)
    shutil.rmtree(group.store)
    group.store.mkdir()


def secrets_of(node):
    return json.loads((node.data / "muster/secrets.json").read_text())


def revision(node):
    return json.loads(node.etcdctl("get", "none", "-w", "json"))["header"]["revision"]


def wait_in_successor(nodes, old_cluster_id):
    def is_there(node):
        cluster = node.status().get("cluster") or {}
        return cluster.get("ready") and cluster["cluster_id"] != old_cluster_id

    for node in nodes:
        node.wait(lambda node=node: is_there(node), "was a member of the restored cluster")


def starts_of_etcd_before_setting_aside(node, log_offset):
    return node.log()[log_offset:].partition("moved the data of cluster")[0].count("starting etcd from")


def lose_two_and_restore(group, nodes):
    """The survivor goes on from its own data, and two new nodes join. Returns the new members."""
    survivor, old_id = nodes[0], nodes[0].cluster_id()
    for node in nodes[1:]:
        node.kill()
    succeed(survivor, "restore", "--yes")
    wait_in_successor([survivor], old_id)
    assert len(survivor.set_aside()) == 1

    members = [survivor, *group.form(2)]
    assert_one_cluster(group, members)
    return members


def lose_all_and_restore(group, nodes):
    """A node that never was a member goes on from the latest snapshot. Returns it."""
    old_id = nodes[0].cluster_id()
    for node in nodes:
        node.kill()
    fresh = group.add().start()
    fresh.wait_log("joining etcd cluster")
    succeed(fresh, "restore", "--yes")
    wait_in_successor([fresh], old_id)
    return fresh


def bring_back(group, old_nodes, members):
    """Members of a cluster that was given up return together, as a quorum of it. They must never run its etcd."""
    offsets = [len(node.log()) for node in old_nodes]
    cluster_id = members[0].cluster_id()
    for node in old_nodes:
        node.start()
    for node, offset in zip(old_nodes, offsets):
        node.wait_ready()
        assert len(node.set_aside()) == 1 and starts_of_etcd_before_setting_aside(node, offset) == 0
    assert_one_cluster(group, [*members, *old_nodes])
    assert members[0].cluster_id() == cluster_id
