"""SnapshotEvery= and muster snapshot, with real etcd."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest

from lab.local import backups
from lab.local.backups import revision, snapshot, succeed
from lab.clouds.aws import faults
from lab.drivers import AGENT
from lab.local import Group
from lab.local.checks import wait_verdict
from lab.local.scaling import Voters

PREFIX = "prod/snapshots/"


def is_snapshot(key):
    return key.startswith(PREFIX) and key.endswith(".db")


def stored(group):
    return sorted(key for key in list(group.bucket.objects) if is_snapshot(key))


def uploads(group):
    return [key for key, _ in group.bucket.writes if is_snapshot(key)]


def savers(nodes):
    return [node for node in nodes if "saved the snapshot" in node.log()]


def test_one_member_takes_them_and_prunes_only_its_own_clusters(group):
    group.use_s3()
    group.configure(Etcd={"SnapshotEvery": "2s", "SnapshotKeep": 2})
    others = {PREFIX + name: b"kept" for name in (
        "prod-20200101T000000Z-1234abcd-r7.db", "staging-20200101T000000Z-1234abcd-r7.db", "by-hand.db")}
    group.bucket.objects.update(others)
    nodes = group.form(2)
    others[f"{PREFIX}prod-20990101T000000Z-{nodes[0].cluster_id()}-r1.db"] = b"from a wrong clock"
    group.bucket.objects.update(others)

    def is_pruned():
        nodes[0].write("k", "v")
        return len(uploads(group)) >= 4 and stored(group) == sorted([*others, *uploads(group)[-2:]])

    nodes[0].wait(is_pruned, "pruned to two")
    assert len(savers(nodes)) == 1
    for node in nodes:
        node.wait(lambda node=node: node.status()["cluster"]["snapshot_age_seconds"] is not None, "knew of one")

    [first] = savers(nodes)
    [second] = [node for node in nodes if node is not first]
    first.etcdctl("move-leader", second.member_id())
    second.wait_log("saved the snapshot")


def test_only_what_was_read_back_stays_and_latest_passes_over_a_wrong_clock(group, cloud):
    group.use_s3()
    [node] = group.form(1)
    denial = cloud.inject(faults.reply(403), method="GET", path=r"/snapshots/.*\.db", times=None)
    assert node.muster("snapshot").returncode == 1
    assert len(uploads(group)) == 1 and stored(group) == []
    denial.remove()

    url = snapshot(node)
    assert re.search(r"-r\d+\.[0-9a-f]{6}\.db$", url)
    group.bucket.objects[f"{PREFIX}prod-20990101T000000Z-{node.cluster_id()}-r1.db"] = b"from a wrong clock"
    node.kill()
    del group.bucket.objects[f"prod/secrets/voters/{group.roster()['generation']}.json"]
    authority, old_id = (node.data / "muster/ca.crt").read_text(), node.cluster_id()
    assert url in succeed(node, "restore", "latest", "--config", node.config, "--yes").stderr
    backups.wait_in_successor([node.start()], old_id)
    assert (node.data / "muster/ca.crt").read_text() == authority


def test_a_store_that_hangs_holds_up_neither_the_loop_nor_the_health_port(group, cloud):
    group.use_s3()
    hang = cloud.inject(faults.Hang(), method="PUT", path="/snapshots/")
    node = group.add(Node={"HealthPort": 18099}, Etcd={"SnapshotEvery": "1h"}).start().wait_ready()
    cloud.wait_for(lambda: hang.hits, what="the upload")

    group.add().start().wait_ready()
    node.wait(lambda: node.status()["cluster"]["voters"] == 2, "saw the newcomer")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"http://{node.address}:18099/ready").status == 200
    assert len([request for request in cloud.requests if request.path.endswith(".db")]) == 1

    hang.remove()
    node.wait_log("saved the snapshot")
    node.stop()
    node.start().wait(lambda: (node.status().get("cluster") or {}).get("last_snapshot"), "found its snapshot")
    assert len(uploads(group)) == 1


def test_a_copy_that_reads_back_wrong_displaces_nothing(group, cloud):
    group.use_s3()
    node = group.add(Etcd={"SnapshotKeep": 1}).start().wait_ready()
    snapshot(node)
    good = stored(group)

    for damage in (lambda body: body[:-1], lambda body: b"x" + body[1:]):
        def spoil(request, damage=damage):
            group.bucket.objects[request.path.removeprefix("/acme/")] = damage(request.body)

        node.write("k", "v")
        cloud.inject(faults.after(spoil), method="PUT", path="/snapshots/")
        result = node.muster("snapshot")
        assert result.returncode == 1 and "what was sent" in result.stderr and stored(group) == good

    url = snapshot(node)
    assert stored(group) == [url.removeprefix("s3://acme/")] != good


def facts(node):
    return node.status().get("cluster") or {}


def test_they_are_taken_without_being_asked_for_unless_turned_off(tmp_path, cloud):
    with Group(tmp_path / "off", cloud, AGENT) as off, Group(tmp_path / "default", cloud, AGENT) as default:
        off.add(Etcd={"SnapshotEvery": "never"}).start().wait_ready()
        [node] = default.form(1)
        node.wait_log("saved the snapshot")
        assert len(list(default.store.glob("snapshots/*.db"))) == 1
        assert (default.store / f"secrets/snapshots/{node.cluster_id()}.json").exists()
        assert not (off.store / "snapshots").exists()


def test_an_idle_cluster_adds_none_and_a_damaged_one_is_found_and_replaced(group):
    node = group.add(Etcd={"SnapshotEvery": "1s"}).start().wait_ready()
    node.wait(lambda: facts(node)["last_verified_snapshot"], "verified one")

    def settled():
        before = sorted(group.store.glob("snapshots/*.db")), facts(node)["last_snapshot"]
        node.wait(lambda: facts(node)["last_snapshot"] > before[1] + 1, "saw that it is still current")
        return sorted(group.store.glob("snapshots/*.db")) == before[0] and before[0]

    idle = node.wait(settled, "stopped taking them")
    node.etcdctl("role", "add", "a-change-that-raises-no-revision")
    node.wait(lambda: len(list(group.store.glob("snapshots/*.db"))) > len(idle), "saved the change")
    newest = node.wait(settled, "stopped taking them")[-1]
    said = succeed(node, "snapshot", "--verify").stdout
    assert f"{newest} restores" in said and "secrets are saved" in said and not (node.data / "muster/restore").exists()

    node.stop()
    newest.write_bytes(newest.read_bytes()[:-1])
    result = node.muster("snapshot", "--verify", "--config", node.config)
    assert result.returncode == 1 and "truncated" in result.stderr
    node.start().wait(lambda: sorted(group.store.glob("snapshots/*.db"))[-1] != newest, "replaced it")


def test_a_role_that_may_not_save_them_degrades_the_status_and_fails_no_boot(group, cloud):
    group.use_s3()
    denial = cloud.inject(faults.reply(403), method="PUT", path="/secrets/snapshots/", times=None)
    node = group.add(Cluster={"Size": 1}, Etcd={"SnapshotEvery": "1h"}).start().wait_ready()
    node.wait(lambda: facts(node)["health"] == "degraded", "was degraded")
    assert "secrets/snapshots/" in node.muster("status").stdout and wait_verdict(group, node).status == "success"
    denial.remove()
    node.wait(lambda: facts(node)["health"] == "healthy", "recovered")
    assert len(uploads(group)) == 1 and f"prod/secrets/snapshots/{node.cluster_id()}.json" in group.bucket.objects


def test_the_last_voter_saves_one_before_its_vm_ends(tmp_path, cloud):
    with Voters(tmp_path, cloud, "etcd") as voters:
        [node] = voters.form(1)
        node.write("k", "v")
        last = revision(node)
        node.wait(voters.give_notice(node), "let its VM go")
        voters.destroy(node)
        assert [key for key in voters.bucket.objects if re.search(rf"/snapshots/.*-r{last}\.", key)]


@backups.each_version()
def test_etcds_own_tools_accept_a_snapshot(tmp_path, cloud, binary):
    (tmp_path / "backups").mkdir()
    with Group(tmp_path, cloud, AGENT, binary, {"Etcd": {"SnapshotStore": f"file://{tmp_path}/backups"}}) as group:
        [node] = group.form(1)
        node.write("k", "v" * 100_000)
        url, path = snapshot(node), tmp_path / "by-name.db"
        assert snapshot(node, path) == str(path)
        assert "File exists" in node.muster("snapshot", path).stderr

        for file in (path, Path(url.removeprefix("file://"))):
            assert backups.status_of(binary, file)["revision"] == revision(node)
            assert file.stat().st_mode & 0o777 == 0o600
        subprocess.run([backups.tool_of(binary), "snapshot", "restore", path, f"--data-dir={tmp_path}/restored"],
                       env={}, capture_output=True, check=True)

        for where in ([], ["--store", f"file://{tmp_path}/backups"]):
            [row] = json.loads(succeed(node, "snapshot", "--list", "--json", *where).stdout)["snapshots"]
            assert (row["url"], row["revision"], row["cluster_id"]) == (url, revision(node), node.cluster_id())
        assert url in succeed(node, "snapshot", "--list").stdout and not (group.store / "snapshots").exists()


def test_a_member_without_quorum_saves_nothing(group):
    node, other = group.form(2)
    other.kill()
    result = node.muster("snapshot")
    assert result.returncode == 1 and "quorum" in result.stderr and not (group.store / "snapshots").exists()


@pytest.mark.parametrize("line, cause", [
    ("SnapshotEvery=1h", "SnapshotStore="),
    ("RestoreFrom=latest", "SnapshotStore="),
    ("SnapshotEvery=0", "or never"),
    ("SnapshotKeep=0", "SnapshotKeep="),
    ("SnapshotStore=s3://UPPER", "SnapshotStore=: expected"),
    ("RestoreFrom=relative.db", "an absolute path"),
    ("RestoreFrom=s3://bucket", "an absolute path"),
    ("RestoreFrom=s3://bucket/a/", "an absolute path"),
])
def test_a_wrong_setting_is_named_with_its_line(mistake_in, line, cause):
    assert re.search(f"muster.conf:5: .*{cause}", mistake_in(f"[Cluster]\nType=etcd\nName=prod\n[Etcd]\n{line}\n"))
