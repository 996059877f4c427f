"""What a node does with the data that it finds when it starts, the same over each engine."""

import json
import os
import shutil
import signal

import pytest

from lab.local.checks import assert_one_cluster, assert_signalled_once, wait_verdict
from lab.marks import each_engine


@each_engine
def test_stopping_is_not_leaving(group):
    group.use_s3()
    nodes = group.form(3)
    nodes[0].write("kept", "yes")
    members, roster = nodes[0].members(), group.roster()
    keys = [(node.data / group.engine.key_file).read_text() for node in nodes]

    running = nodes[0].engine_pid()
    agent, = (pid for pid, name in nodes[0].children().items() if name == "muster")
    os.kill(agent, signal.SIGKILL)
    nodes[0].wait_log("the cluster step was killed by SIGKILL")
    assert nodes[0].wait_ready().engine_pid() == running

    assert [node.stop() for node in nodes] == [0, 0, 0]
    group.cloud.down("s3")
    nodes[0].start().wait_log(group.engine.lacks_quorum)
    for node in nodes[1:]:
        node.start()

    assert all(node.wait_ready().members() == members for node in nodes)
    assert nodes[2].read("kept") == "yes"
    assert [(node.data / group.engine.key_file).read_text() for node in nodes] == keys
    assert group.roster() == roster
    assert_signalled_once(group, nodes)


@each_engine
def test_a_voter_that_loses_power_right_after_its_success_still_votes(group):
    founder, second = group.form(2)
    newest = group.add().start()
    wait_verdict(group, newest)
    for node in group.nodes:
        node.kill()

    second.start()
    assert newest.start().wait_ready().status()["cluster"]["voters"] == 3


@each_engine
def test_a_deleted_roster_is_written_again_loudly(group):
    first, = group.form(1)
    before = group.roster()
    first.stop()
    shutil.rmtree(group.store)
    group.store.mkdir()

    first.start().wait_log("was missing from")
    first.wait(group.roster, "wrote the roster")
    assert (group.roster()["cluster_id"], group.roster()["generation"]) == (before["cluster_id"], before["generation"])
    assert_one_cluster(group, [first.wait_ready(), *group.form(1)])


def test_a_roster_is_written_again_with_the_voters_whose_agents_do_not_look(group):
    first, second = group.form(2)

    def entries():
        return sorted((group.roster() or {"voters": []})["voters"], key=lambda each: each["node"])

    before = entries()
    first.wait(lambda: json.loads((first.data / "muster/roster.json").read_text()) == group.roster(), "read it")
    second.send_to_steps(signal.SIGSTOP)
    (group.store / "roster.json").unlink()
    first.send_to_steps(signal.SIGKILL)
    first.wait(lambda: entries() == before, "entered both voters")


@each_engine
def test_without_quorum_data_of_another_cluster_is_kept_and_both_ids_are_reported(group):
    group.configure(Cluster={"WatchEvery": "1s"})
    old, other = group.form(2)
    old_id = old.cluster_id()
    old.write("kept", "yes")
    old.stop()
    other.stop()
    shutil.rmtree(group.store)
    group.store.mkdir()
    new, = group.form(1)
    shutil.rmtree(old.state)

    old.start()
    cause = old.wait_failed()
    assert old_id in cause and new.cluster_id() in cause
    old.wait(lambda: len(group.verdicts(old)) == 2, "signalled")
    assert group.verdicts(old)[1] == "failure"
    other.start().wait_ready()
    assert old.set_aside() == [] and old.read("kept") == "yes"


@each_engine
def test_a_lost_stamp_is_made_again_from_the_roster(group):
    node, = group.form(1)
    member = node.member_id()
    node.stop()
    shutil.rmtree(node.data / "muster")
    assert node.start().wait_ready().member_id() == member and node.set_aside() == []


@each_engine
def test_a_copy_of_a_member_joins_as_itself(group):
    original, = group.form(1)
    original.stop()
    copy = group.add()
    shutil.copytree(original.data, copy.data)
    shutil.copytree(original.state, copy.state)

    assert_one_cluster(group, [original.start().wait_ready(), copy.start().wait_ready()])
    assert len(copy.set_aside()) == 1
    assert_signalled_once(group, [original, copy])


@each_engine
def test_a_second_machine_with_the_same_id_evicts_nobody(group):
    nodes = group.form(2)
    twin = group.add(Node={"Id": nodes[1].name}).start()
    assert "another machine has this node's id" in twin.wait_failed()
    assert_one_cluster(group, nodes)


@each_engine
def test_a_renamed_cluster_is_refused(group):
    node, = group.form(1)
    node.stop()
    group.configure(Cluster={"Name": "other"})
    assert "belongs to cluster prod, not other" in node.start().wait_failed()


@each_engine
def test_a_member_that_was_removed_while_away_joins_anew(group):
    nodes = group.form(3)
    away, old_id = nodes[2], nodes[2].member_id()
    away.kill()
    nodes[0].wait(lambda: group.engine.remove(nodes[0], old_id), "removed it")

    assert away.start().wait_ready().member_id() != old_id
    assert_one_cluster(group, nodes)
    assert len(away.set_aside()) == 1


@each_engine
def test_a_node_that_lost_its_data_replaces_its_member_only_with_quorum(group):
    a, b, c = nodes = group.form(3)
    members = a.members()
    b.kill()
    c.kill()
    shutil.rmtree(c.data)
    (c.data / "lost+found").mkdir(parents=True)
    # Nomad's leader answers until its lease runs out.
    a.wait(lambda: a.muster("members").returncode != 0, "lost its quorum")

    c.start().wait_log(group.engine.needs_quorum)
    assert [each["state"] for each in group.roster()["voters"]] == ["member"] * 3
    assert c.engine_pid() is None

    b.start()
    assert c.wait_ready().member_id() not in members
    assert_one_cluster(group, nodes)


@each_engine
def test_a_lone_member_that_lost_its_data_founds_nothing(group):
    node, = group.form(1)
    before = group.roster()
    node.stop()
    shutil.rmtree(node.data)
    assert "muster found" in node.start().wait_failed()
    assert group.roster() == before and node.engine_pid() is None


@each_engine
@pytest.mark.long_on("nomad")  # its gossip pool takes minutes to forget an address
def test_a_member_with_a_new_address_keeps_its_id(group):
    nodes = group.form(3)
    member = nodes[2].member_id()
    nodes[2].stop()
    nodes[2].address = group.address(23)

    assert nodes[2].start().wait_ready().member_id() == member
    assert nodes[0].members()[member].address == group.address(23)
    assert_one_cluster(group, nodes)
    assert group.address(23) in [each["address"] for each in group.roster()["voters"]]
