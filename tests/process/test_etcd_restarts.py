"""What a node does with the data that it finds when it starts."""

import json
import os
import shutil
import signal
import subprocess

from lab.checks import assert_one_cluster, assert_signalled_once, wait_verdict


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_stopping_is_not_leaving(group):
    group.use_s3()
    nodes = group.form(3)
    nodes[0].etcdctl("put", "kept", "yes")
    members, roster = nodes[0].etcd_members(), group.roster()
    keys = [(node.data / "muster/member.key").read_text() for node in nodes]

    etcd = nodes[0].etcd_pid()
    agent, = (pid for pid, name in nodes[0].children().items() if name == "muster")
    os.kill(agent, signal.SIGKILL)
    nodes[0].wait_log("the cluster step was killed by SIGKILL")
    assert nodes[0].wait_ready().etcd_pid() == etcd

    assert [node.stop() for node in nodes] == [0, 0, 0]
    group.cloud.down("s3")
    nodes[0].start().wait_log("has no quorum")
    for node in nodes[1:]:
        node.start()

    assert all(node.wait_ready().etcd_members() == members for node in nodes)
    assert nodes[2].etcdctl("get", "kept", "--print-value-only") == "yes\n"
    assert [(node.data / "muster/member.key").read_text() for node in nodes] == keys
    assert group.roster() == roster
    assert_signalled_once(group, nodes)


def test_a_voter_that_loses_power_right_after_its_success_still_votes(group):
    founder, second = group.form(2)
    newest = group.add().start()
    wait_verdict(group, newest)
    for node in group.nodes:
        node.kill()

    second.start()
    assert newest.start().wait_ready().status()["cluster"]["voters"] == 3


def test_an_etcd_that_dies_is_started_again_without_the_flags_that_found(group):
    node, = group.form(1)
    first = node.etcd_pid()
    assert json.loads((node.runtime / "muster-etcd.service.json").read_text())["once"] == []

    os.kill(first, signal.SIGKILL)
    node.wait(lambda: node.etcd_pid() not in (None, first), "started etcd again")
    assert_one_cluster(group, [node.wait_ready()])
    with open(f"/proc/{node.etcd_pid()}/cmdline") as argv:
        assert "state=new" not in argv.read()


def test_a_member_keeps_working_with_user_authentication_on(group):
    node, = group.form(1)
    node.etcdctl("user", "add", "root:password")
    node.etcdctl("auth", "enable")
    node.stop()
    assert node.start().wait_ready().status()["cluster"]["voters"] == 1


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


def test_data_of_another_cluster_is_kept_and_both_ids_are_reported(group):
    old, = group.form(1)
    old_id = old.cluster_id()
    old.etcdctl("put", "kept", "yes")
    old.stop()
    (group.store / "roster.json").unlink()
    new, = group.form(1)
    shutil.rmtree(old.state)

    old.start()
    cause = old.wait_failed()
    assert old_id in cause and new.cluster_id() in cause
    old.wait(lambda: len(group.verdicts(old)) == 2, "signalled")
    assert group.verdicts(old)[1] == "failure"
    assert old.set_aside() == [] and old.etcdctl("get", "kept", "--print-value-only") == "yes\n"


def test_data_that_muster_did_not_make_is_left_byte_for_byte(group):
    node = group.add()
    urls = [f"--{flag}=http://{node.address}:{port}" for flag, port in
            [("listen-client-urls", 2379), ("advertise-client-urls", 2379), ("listen-peer-urls", 2380)]]
    with subprocess.Popen([group.etcd, f"--data-dir={node.data}", *urls], stderr=subprocess.DEVNULL) as by_hand:
        node.wait(lambda: list(node.data.glob("member/wal/*.wal")), "got data")
        by_hand.kill()
    before = contents(node.data)

    assert "that muster did not make" in wait_verdict(group, node.start()).reason
    assert contents(node.data) == before and group.roster() is None


def test_a_lost_stamp_is_made_again_from_the_roster(group):
    node, = group.form(1)
    member = node.member_id()
    node.stop()
    shutil.rmtree(node.data / "muster")
    assert node.start().wait_ready().member_id() == member and node.set_aside() == []


def test_a_copy_of_a_member_joins_as_itself(group):
    original, = group.form(1)
    original.stop()
    copy = group.add()
    shutil.copytree(original.data, copy.data)
    shutil.copytree(original.state, copy.state)

    assert_one_cluster(group, [original.start().wait_ready(), copy.start().wait_ready()])
    assert len(copy.set_aside()) == 1
    assert_signalled_once(group, [original, copy])


def test_a_second_machine_with_the_same_id_evicts_nobody(group):
    nodes = group.form(2)
    twin = group.add(Node={"Id": nodes[1].name}).start()
    assert "another machine has this node's id" in twin.wait_failed()
    assert_one_cluster(group, nodes)


def test_a_renamed_cluster_is_refused(group):
    node, = group.form(1)
    node.stop()
    group.configure(Cluster={"Name": "other"})
    assert "belongs to cluster prod, not other" in node.start().wait_failed()


def test_a_member_that_was_removed_while_away_joins_anew(group):
    nodes = group.form(3)
    away, old_id = nodes[2], nodes[2].member_id()
    away.kill()
    nodes[0].wait(lambda: "removed" in nodes[0].etcdctl("member", "remove", old_id, check=False), "removed it")

    assert away.start().wait_ready().member_id() != old_id
    assert_one_cluster(group, nodes)
    assert len(away.set_aside()) == 1


def test_a_node_that_lost_its_data_replaces_its_member_only_with_quorum(group):
    a, b, c = nodes = group.form(3)
    members = a.etcd_members()
    b.kill()
    c.kill()
    shutil.rmtree(c.data)
    (c.data / "lost+found").mkdir(parents=True)

    c.start().wait_log("replacing its member needs quorum")
    assert [each["state"] for each in group.roster()["voters"]] == ["member"] * 3
    assert c.etcd_pid() is None

    b.start()
    assert c.wait_ready().member_id() not in members
    assert_one_cluster(group, nodes)


def test_a_lone_member_that_lost_its_data_founds_nothing(group):
    node, = group.form(1)
    before = group.roster()
    node.stop()
    shutil.rmtree(node.data)
    assert "muster found" in node.start().wait_failed()
    assert group.roster() == before and node.etcd_pid() is None


def test_a_member_with_a_new_address_keeps_its_id(group):
    nodes = group.form(3)
    member = nodes[2].member_id()
    nodes[2].stop()
    nodes[2].address = group.address(23)

    assert nodes[2].start().wait_ready().member_id() == member
    assert nodes[0].etcd_members()[member]["peerURLs"] == [f"https://{group.address(23)}:2380"]
    assert_one_cluster(group, nodes)
    assert group.address(23) in [each["address"] for each in group.roster()["voters"]]


def test_a_roster_of_a_newer_format_is_refused_without_a_write(group):
    text = '{"format": 2, "state": "something new"}'
    (group.store / "roster.json").write_text(text)
    assert "upgrade muster" in wait_verdict(group, group.add().start()).reason
    assert (group.store / "roster.json").read_text() == text
