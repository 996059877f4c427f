"""Snapshots and restores of a swarm, against the stand-in for dockerd. Guests repeat them with the real one."""

import io
import itertools
import shutil
import tarfile
import threading
from pathlib import Path

import pytest

from lab.engines.dockerd import wal
from lab.local import backups
from lab.local.backups import snapshot, succeed
from lab.local.strikes import Strike

ASKS_FOR_RESTART = "restart dockerd"


def wait_restored(node):
    """Under muster run, restarting dockerd is the operator's part."""
    def is_ready():
        if ASKS_FOR_RESTART in (node.step("cluster")["detail"] or "") and node.docker.state == "inactive":
            node.docker.restart()
        cluster = node.status().get("cluster") or {}
        return cluster.get("ready") and "." in cluster["cluster_id"]

    node.wait(is_ready, "led the restored swarm")
    return node


def destroy(swarms, nodes):
    for node in nodes:
        node.power_cut()
        shutil.rmtree(node.data)
    shutil.rmtree(swarms.store)
    swarms.store.mkdir()


def log_in(path, directory):
    with tarfile.open(path) as archive:
        (directory / wal.NAME).parent.mkdir(parents=True, exist_ok=True)
        (directory / wal.NAME).write_bytes(archive.extractfile(f"swarm/{wal.NAME}").read())
    return wal.Log(directory)


def repacked(content, change):
    """With a sound gzip stream around the changed files. `change` may give None to leave one out."""
    result = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(content)) as old, tarfile.open(fileobj=result, mode="w:gz") as new:
        for member in old:
            if member.isfile() and (data := change(member.name, old.extractfile(member).read())) is not None:
                member.size = len(data)
                new.addfile(member, io.BytesIO(data))
    return result.getvalue()


def test_the_snapshot_store_alone_brings_the_swarm_back(swarms):
    backups.use_vault(swarms)
    old = swarms.form(2)
    worker = swarms.add_worker().start().wait_ready()
    old[0].write("k", "v")
    snapshot(old[0])
    assert "1 services, 0 secrets and 3 nodes" in succeed(old[0], "snapshot", "--verify").stdout
    old_id, spec = old[0].cluster_id(), swarms.swarm.spec

    destroy(swarms, old)
    swarms.configure(Swarm={"RestoreFrom": "latest"})
    founder = wait_restored(swarms.add().start())
    [second] = swarms.form(1)
    worker.kill()
    backups.wait_in_successor([worker.start()], old_id)

    restored = founder.docker.swarm
    assert second.read("k") == "v" and restored.spec == spec
    new_id = f"{old_id}.{swarms.roster()['generation'][:8]}"
    assert {node.cluster_id() for node in (founder, second, worker)} == {new_id}
    assert {node.raft_address for node in restored.nodes.values() if node.spec["Role"] == "manager"} == {
        f"{node.address}:2377" for node in (founder, second)}
    assert list(founder.data.glob(f"swarm/{wal.SNAPSHOTS}/*.snap"))


def test_a_survivor_keeps_its_last_write_and_the_other_manager_returns(swarms):
    survivor, other = swarms.form(2)
    old_id = survivor.cluster_id()
    snapshot(survivor)
    survivor.write("k", "newer")
    other.power_cut()

    assert "from this node's data" in succeed(survivor, "restore", "--yes").stderr
    assert wait_restored(survivor).read("k") == "newer" and len(survivor.set_aside()) == 1
    backups.wait_in_successor([other.boot()], old_id)
    assert other.docker.swarm is survivor.docker.swarm and len(other.set_aside()) == 1


def test_a_bad_snapshot_changes_nothing(swarms, tmp_path):
    [node] = swarms.form(1)
    node.write("k", "v")
    good = Path(snapshot(node, tmp_path / "good.db")).read_bytes()
    node.power_cut()
    roster = swarms.roster()

    for content in (good[:-9], good[:500] + bytes([good[500] ^ 1]) + good[501:], b"", bytes(4096 + 32),
                    repacked(good, lambda name, data: None),
                    repacked(good, lambda name, data: None if name.endswith(".key") else data),
                    repacked(good, lambda name, data: None if name.endswith(".wal") else data),
                    repacked(good, lambda name, data: data.replace(b'"v"', b'"w"'))):
        (tmp_path / "bad.db").write_bytes(content)
        result = node.muster("restore", tmp_path / "bad.db", "--config", node.config, "--yes")
        assert result.returncode == 1 and "Use another snapshot" in result.stderr, result.stderr
    assert swarms.roster() == roster and not node.set_aside() and not list(node.data.glob("muster/scratch/*"))


def test_a_copy_under_writes_holds_all_that_was_confirmed_and_a_damaged_log_is_not_saved(swarms, tmp_path):
    [node] = swarms.form(1)
    stop, written = threading.Event(), [0]

    def write():
        while not stop.wait(0.002):
            node.write("count", written[-1] + 1)
            written.append(written[-1] + 1)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for number in range(3):
            confirmed = node.wait(lambda: written[-1], "was written to")
            log = log_in(snapshot(node, tmp_path / f"{number}.db"), tmp_path / "copy")
            assert log.committed == len(log.entries)
            assert any(b'"count": %d}' % confirmed in each for each in log.entries)
    finally:
        stop.set()
        writer.join()
    assert node.changes() == ["init"]

    # A record of 2000 bytes, of which only the start has reached the file.
    whole = wal.Log(node.data / "swarm")
    with whole.path.open("r+b") as file:
        file.seek(whole.size)
        file.write((2000).to_bytes(8, "little") + wal.message(wal.ENTRY, 1, b"x" * 1993)[:100])
    assert log_in(snapshot(node, tmp_path / "torn.db"), tmp_path / "copy").entries == whole.entries

    with (node.data / "swarm" / wal.NAME).open("r+b") as file:
        file.seek(file.read().index(b"count"))
        file.write(b"C")
    result = node.muster("snapshot")
    assert result.returncode == 1 and "is damaged at byte" in result.stderr


def test_an_idle_swarm_adds_no_snapshot(swarms):
    node = swarms.add(Swarm={"SnapshotEvery": "1s"}).start().wait_ready()
    node.wait_log("verified the snapshot")
    assert len(list(swarms.store.glob("snapshots/*.db"))) == 1
    node.write("k", "v")
    node.wait(lambda: len(list(swarms.store.glob("snapshots/*.db"))) == 2, "saved the change")


def test_a_restore_needs_a_store(mistake_in):
    text = "[Cluster]\nType=swarm\nName=p\nStore=none\nPeers=10.0.0.1\n[Swarm]\nRestoreFrom=/a.db\n"
    assert "restoring a swarm needs a Store=" in mistake_in(text)


@pytest.mark.long
def test_a_restore_survives_a_power_cut_after_any_change(swarms, tmp_path):
    backups.use_vault(swarms)
    nodes = swarms.form(2)
    nodes[0].write("k", "v")
    snapshot(nodes[0])
    swarms.configure(Swarm={"RestoreFrom": "latest"})
    struck = []
    for position in itertools.count(1):
        destroy(swarms, nodes)
        strike = Strike(tmp_path / f"changes{position}", position, "power")
        nodes = [node := swarms.add().start(strike.environment)]

        def got_so_far(node=node):
            if ASKS_FOR_RESTART in (node.step("cluster")["detail"] or "") and node.docker.state == "inactive":
                node.docker.restart()
            return node.process.poll() is not None or node.status()["state"] == "ready"

        node.wait(got_so_far, "got so far")
        node.power_cut()
        if not strike.struck():
            break
        struck.append(strike.struck())
        assert wait_restored(node.boot()).read("k") == "v", struck
        assert node.docker.swarm.spec["Raft"]["SnapshotInterval"] == 10000, struck
    for landmark in ("/muster/restore/", "/swarm/update", "/nodes/", "/roster.json"):
        assert any(landmark in change for change in struck), struck
