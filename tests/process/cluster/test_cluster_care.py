"""muster leave, remove, found and forget, with real etcd and no cloud to prove anything."""

import re

from lab.local.checks import assert_one_cluster


def test_leave_hands_over_leadership_and_lasts_through_a_reboot(group):
    leader, = group.form(1)
    other, = group.form(1)
    unconfirmed = leader.muster("leave")
    assert unconfirmed.returncode == 1 and "--yes" in unconfirmed.stderr
    assert_one_cluster(group, [leader, other])

    assert leader.muster("leave", "--yes").returncode == 0
    assert leader.status()["state"] == "left"
    assert_one_cluster(group, [other])
    assert "leadership transfer finished" in (leader.runtime / "muster-etcd.log").read_text()
    assert len(leader.set_aside()) == 1

    leader.stop()
    leader.start().wait(lambda: leader.status()["state"] == "left"
                        and "muster leave was run" in leader.step("cluster")["detail"], "stayed out")
    status = leader.muster("status", "--wait")
    assert status.returncode == 1 and status.stdout.startswith("node1: left\n")
    assert not re.search(r"^\w+ +failed", status.stdout, re.M)
    assert leader.engine_pid() is None

    last = other.muster("leave", "--yes")
    assert last.returncode == 1 and "the last voter never leaves" in last.stderr
    assert_one_cluster(group, [other.wait_ready()])


def test_remove_takes_only_a_member_that_is_down_and_only_with_quorum(group):
    a, b, c = nodes = group.form(3)
    for name, complaint in [(c.name, "is running"), ("nobody", "no member is called nobody")]:
        refused = a.muster("remove", name, "--yes")
        assert refused.returncode == 1 and complaint in refused.stderr
    assert_one_cluster(group, nodes)

    b.kill()
    c.kill()
    assert "needs quorum" in a.muster("remove", c.name, "--yes").stderr
    assert [each["state"] for each in group.roster()["voters"]] == ["member"] * 3

    b.start().wait_ready()
    assert a.wait_ready().muster("remove", c.name, "--yes").returncode == 0
    assert_one_cluster(group, [a, b])

    assert_one_cluster(group, [a, b, c.start().wait_ready()])
    c.kill()
    assert a.muster("remove", c.name, "--yes", "--store", f"file://{group.store}").returncode == 0
    assert_one_cluster(group, [a, b])


def test_remove_takes_a_member_that_the_roster_does_not_know(group):
    node, = group.form(1)
    node.etcdctl("member", "add", "by-hand", "--learner", f"--peer-urls=https://{group.address(9)}:2380")
    stray, = set(node.etcd_members()) - {node.member_id()}
    assert node.muster("remove", stray, "--yes").returncode == 0
    assert_one_cluster(group, [node])


def test_found_is_refused_while_there_is_quorum_and_then_keeps_the_survivors_data(group):
    survivor, other = group.form(2)
    lost = survivor.cluster_id()
    assert "is not lost" in survivor.muster("found", "--yes").stderr

    other.kill()
    assert survivor.muster("found", "--yes").returncode == 0
    survivor.wait(lambda: group.roster()["cluster_id"] not in (None, lost), "founded anew")

    assert_one_cluster(group, [survivor.wait_ready(), other.start().wait_ready()])
    assert [len(node.set_aside()) for node in (survivor, other)] == [1, 1]


def test_forget_frees_the_store_once_every_voter_is_down(group):
    old, = group.form(1)
    forgotten = old.cluster_id()
    assert "still running" in old.muster("forget", "--yes").stderr

    old.stop()
    assert old.muster("forget", "--yes", "--config", old.config).returncode == 0
    new, = group.form(1)
    assert_one_cluster(group, [new])
    assert new.cluster_id() != forgotten


def test_a_quorum_that_returns_before_the_new_founding_commits_stops_and_keeps_its_data(group):
    survivor, away = group.form(2)
    cluster = survivor.cluster_id()
    away.kill()
    outsider = group.add()
    outsider.write_config()
    assert outsider.muster("found", "--yes", "--config", outsider.config).returncode == 0
    assert group.roster()["supersedes"] == cluster

    for node in away.start(), survivor:
        node.wait_log("no cluster has been formed in its place yet")
        assert node.engine_pid() is None
    assert group.roster()["supersedes"] == cluster
    assert survivor.set_aside() == away.set_aside() == []


def test_the_only_voter_cannot_be_removed_from_outside(group):
    node, = group.form(1)
    node.stop()
    refused = node.muster("remove", node.name, "--yes", "--config", node.config, "--store", f"file://{group.store}")
    assert refused.returncode == 1 and "no voter would remain" in refused.stderr
    assert_one_cluster(group, [node.start().wait_ready()])


def test_when_every_voter_has_changed_address_the_named_command_works(group):
    nodes = group.form(2)
    for number, node in enumerate(nodes):
        node.kill()
        node.address = group.address(20 + number)
    for node in nodes:
        node.start()
    assert "every voter has changed address" in nodes[0].wait_failed()

    assert nodes[0].muster("found", "--yes").returncode == 0
    for node in nodes:
        node.wait(lambda: node.set_aside() and node.step("cluster")["state"] == "done", "joined the new cluster")
    assert_one_cluster(group, nodes)
