"""A member whose engine cannot start: damaged data costs it its place, and no other fault does."""

import json
import os
import socket

import pytest

from lab.local.checks import assert_one_cluster
from lab.marks import each_launched_engine

MARKER = "a-value-to-find-in-the-log"
long = pytest.mark.long


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def spoil_log(node):
    log, = node.data.glob("member/wal/*.wal")
    with log.open("rb") as file:
        overwrite(log, file.read(1 << 20).index(MARKER.encode()), b"\xa5" * 300)


def database(node):
    return node.data / ("member/snap/db" if node.group.engine.type == "etcd" else "server/raft/raft.db")


def zero_pages(node):
    overwrite(database(node), 8192, bytes(database(node).stat().st_size - 8192))


def cut_short(node):
    os.truncate(database(node), 8192)


def fill(node):
    for number in range(3):
        node.write(f"k{number}", MARKER * 20)


def wait_rejoined(group, nodes, victim, old_id):
    victim.wait(lambda: victim.set_aside() and victim.status()["state"] == "ready", "joined afresh")
    assert victim.member_id() != old_id and len(victim.set_aside()) == 1
    assert "is damaged" in victim.log()
    assert_one_cluster(group, nodes)


@pytest.mark.parametrize("engine, harm", [
    ("etcd", spoil_log), pytest.param("etcd", zero_pages, marks=long), pytest.param("etcd", cut_short, marks=long),
    pytest.param("nomad", zero_pages, marks=long)])
def test_with_quorum_it_joins_afresh(group, harm):
    nodes = group.form(3)
    victim, old_id = nodes[2], nodes[2].member_id()
    fill(victim)
    victim.kill()
    harm(victim)
    wait_rejoined(group, nodes, victim.start(), old_id)
    assert victim.read("k0") == MARKER * 20


@pytest.mark.parametrize("engine", ["swarm"])
def test_a_manager_with_a_broken_log_joins_afresh(group):
    nodes = group.form(3)
    victim, old_id = nodes[2], nodes[2].member_id()
    victim.kill()
    next(victim.data.glob(group.engine.log_files)).write_text("noise")
    wait_rejoined(group, nodes, victim.start(), old_id)


@pytest.mark.parametrize("engine, harm", [("etcd", spoil_log), ("nomad", zero_pages)])
def test_without_quorum_it_keeps_its_data_and_names_the_remedy(group, harm):
    group.configure(Cluster={"TakeoverAfter": "2s"})
    node, = group.form(1)
    fill(node)
    node.stop()
    whole = {path: path.read_bytes() for path in [database(node), *node.data.glob("member/wal/*.wal")]}
    harm(node)

    cause = node.start().wait_failed()
    assert "damaged" in cause and "kept" in cause and "muster found" in cause
    assert json.loads(node.muster("plan", "--json").stdout)["steps"][-1]["action"] != "start"
    assert not node.set_aside()

    node.stop()
    for path, content in whole.items():
        path.write_bytes(content)
    assert node.start().wait_ready().read("k0") == MARKER * 20


@pytest.mark.parametrize("engine, size, port", [("etcd", 3, 2380), pytest.param("nomad", 1, 4647, marks=long)])
def test_a_taken_port_fails_at_once_and_costs_no_member(group, size, port):
    node = group.form(size)[-1]
    member_id = node.member_id()
    node.kill()
    with node.wait(lambda: listen(node.address, port), "gave up its port"):
        cause = node.start().wait_failed()
    assert "address already in use" in cause and "timed out" not in cause
    assert node.wait_ready().member_id() == member_id and not node.set_aside()


def listen(address, port):
    try:
        return socket.create_server((address, port))
    except OSError:
        return None


@each_launched_engine
def test_an_unknown_setting_fails_at_once(group):
    cause = group.add(**group.engine.with_unknown_setting("no-such-flag")).start().wait_failed()
    assert "no-such-flag" in cause and "timed out" not in cause
