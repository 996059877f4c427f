"""A cluster that an operator has given up stops, however its members come back."""

import json
import signal
import time

import pytest

from lab.clouds import faults
from lab.local.backups import snapshot, starts_of_etcd_before_setting_aside, succeed, wait_in_successor
from lab.local.checks import assert_one_cluster
from lab.marks import each_engine


@pytest.fixture(autouse=True)
def watchful(group):
    group.configure(Cluster={"WatchEvery": "2s"})


def give_up_by_hand(group, successor):
    """The claim of `muster found` on a node that then died."""
    roster = group.roster()
    claim = {**roster, "state": "claimed", "ordered": True, "generation": "feed", "revision": roster["revision"] + 1,
             "supersedes": roster["cluster_id"], "voters": [{**roster["voters"][0], "node": successor}]}
    del claim["cluster_id"]
    (group.store / "roster.json").write_text(json.dumps(claim))


@each_engine
def test_members_stop_their_engines_and_keep_their_data_until_a_successor_is_formed(group):
    nodes = group.form(2)
    give_up_by_hand(group, "dead")
    for node in nodes:
        node.wait_log("an operator has given cluster")
        node.wait(lambda node=node: node.status()["state"] != "ready", "was not ready")
    nodes[0].wait(lambda: nodes[0].muster("found", "--yes").returncode == 0, "saw every voter stopped")
    wait_in_successor(nodes, None)
    assert_one_cluster(group, nodes)
    assert [len(node.set_aside()) for node in nodes] == [1, 1]


def test_paused_voters_are_named_by_a_restore_and_join_its_cluster_when_they_wake(group):
    nodes = group.form(3)
    old_id = nodes[0].cluster_id()
    nodes[0].write("kept", "yes")
    snapshot(nodes[0])
    for node in nodes:
        node.send(signal.SIGSTOP)

    fresh = group.add().start()
    fresh.wait_log("joining etcd cluster")
    warnings = succeed(fresh, "restore", "--yes").stderr
    assert all(f"voter {node.name} at {node.address} may still be running" in warnings for node in nodes)
    wait_in_successor([fresh], old_id)

    for node in nodes:
        node.send(signal.SIGCONT)
    wait_in_successor(nodes, old_id)
    assert_one_cluster(group, [fresh, *nodes])
    assert all(node.read("kept") == "yes" and len(node.set_aside()) == 1 for node in nodes)


def replace_cluster(group):
    """Returns the old members, which are off, and the founder of the new cluster."""
    nodes = group.form(2)
    old_id = nodes[0].cluster_id()
    nodes[0].wait(lambda: nodes[1].name in (nodes[0].data / "muster/roster.json").read_text(), "noted its peer")
    for node in nodes:
        node.kill()
    fresh = group.add().start()
    fresh.wait_log("joining etcd cluster")
    succeed(fresh, "found", "--yes")
    wait_in_successor([fresh], old_id)
    return nodes, fresh


def test_old_members_wait_for_a_slow_store_before_they_start(group, cloud):
    group.use_s3()
    nodes, fresh = replace_cluster(group)
    cloud.inject(faults.before(lambda request: time.sleep(3)), service="s3", method="GET", times=4)

    offsets = [len(node.log()) for node in nodes]
    for node in nodes:
        node.start()
    for node, offset in zip(nodes, offsets):
        node.wait_log("moved the data of cluster")
        assert starts_of_etcd_before_setting_aside(node, offset) == 0


def test_without_the_store_an_old_member_learns_from_a_peer_that_has_moved_on(group, cloud):
    group.use_s3()
    (late, early), fresh = replace_cluster(group)
    assert early.start().wait_ready().cluster_id() == fresh.cluster_id()

    cloud.down("s3")
    offset = len(late.log())
    late.start().wait_log("not starting etcd until the store says")
    assert late.engine_pid() is None
    cloud.up("s3")
    assert late.wait_ready().cluster_id() == fresh.cluster_id()
    assert starts_of_etcd_before_setting_aside(late, offset) == 0


def test_a_rollback_of_the_roster_does_not_bring_the_old_cluster_back(group):
    old, = group.form(1)
    roster = (group.store / "roster.json").read_bytes()
    old.kill()
    fresh = group.add().start()
    fresh.wait_log("joining etcd cluster")
    succeed(fresh, "found", "--yes")
    fresh.wait_ready().stop()
    (group.store / "roster.json").write_bytes(roster)

    offset = len(old.log())
    old.start().wait_log("moved the data of cluster")
    assert starts_of_etcd_before_setting_aside(old, offset) == 0
    assert_one_cluster(group, [fresh.start().wait_ready(), old.wait_ready()])


def test_a_member_of_a_forgotten_cluster_keeps_its_data_and_does_not_bring_it_back(group):
    old, = group.form(1)
    old_id = old.cluster_id()
    old.stop()
    succeed(old, "forget", "--yes", "--config", old.config)
    old.start().wait_log("muster found")
    assert old.engine_pid() is None and old.set_aside() == []

    new, = group.form(1)
    assert_one_cluster(group, [new, old.wait_ready()])
    assert old.cluster_id() != old_id and len(old.set_aside()) == 1


def test_a_cluster_that_only_looked_shut_down_undoes_its_forgetting(group):
    nodes = group.form(2)
    nodes[0].write("kept", "yes")
    roster = group.roster()
    (group.store / "roster.json").write_text(json.dumps({
        **roster, "state": "forgotten", "revision": roster["revision"] + 1, "cluster_id": None,
        "supersedes": roster["cluster_id"]}))

    nodes[0].wait(lambda: group.roster()["state"] == "formed", "wrote the roster again")
    assert_one_cluster(group, [node.wait_ready() for node in nodes])
    assert nodes[1].read("kept") == "yes" and nodes[0].set_aside() == nodes[1].set_aside() == []
