"""Whatever is left of etcd's or Swarm's data is kept as it is, and no engine starts on it."""

import shutil

import pytest


@pytest.fixture(autouse=True)
def impatient(group):
    group.configure(Cluster={"WatchEvery": "1s", "TakeoverAfter": "2s"})


def erase(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def damage(path):
    path.write_bytes(b"\xff" * 64 + path.read_bytes()[64:])


def contents(node):
    return {path: path.read_bytes() for top in ("member", "swarm") for path in (node.data / top).rglob("*")
            if path.is_file() and path.suffix != ".tmp"}


@pytest.mark.parametrize("engine, harm, pattern", [
    ("etcd", erase, "member/wal"), ("etcd", erase, "member/snap/db"), ("etcd", damage, "member/wal/*.wal"),
    ("swarm", erase, "swarm/raft"), ("swarm", erase, "swarm/certificates"), ("swarm", erase, "swarm/*/*.key"),
    ("swarm", damage, "swarm/*/swarm-node.crt"),
])
def test_it_is_kept_until_a_founding_sets_it_aside_whole(group, harm, pattern):
    node, = group.form(1)
    node.write("old", "yes")
    node.stop()
    harm(*node.data.glob(pattern))
    before = contents(node)

    assert "muster found" in node.start().wait_failed()
    assert node.engine_pid() is None and contents(node) == before

    assert node.muster("found", "--yes").returncode == 0
    node.wait(lambda: node.set_aside() and node.step("cluster")["state"] == "done", "founded")
    node.write("new", "yes")
    assert node.read("old") == ""
    kept, = node.set_aside()
    assert {path: (kept / path.relative_to(node.data)).read_bytes() for path in before} == before


def test_etcd_is_restored_from_a_database_without_its_log(group):
    node, = group.form(1)
    node.write("kept", "yes")
    node.stop()
    erase(node.data / "member/wal")
    node.start().wait_failed()

    restored = node.muster("restore", "local", "--yes")
    assert restored.returncode == 0, restored.stderr
    node.wait(lambda: node.step("cluster")["state"] == "done", "was restored")
    assert node.read("kept") == "yes"
