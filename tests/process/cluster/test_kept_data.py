"""A voter's data is set aside only when something better is proven."""

import shutil

import pytest

from lab.drivers import driver_path
from lab.local.backups import succeed, wait_in_successor
from lab.local.checks import assert_one_cluster
from lab.marks import each_engine


@pytest.fixture(autouse=True)
def watchful(group):
    group.configure(Cluster={"WatchEvery": "1s"})


def start_impatiently(node):
    """Only once the cluster exists, or a slow founder would be taken over."""
    node.group.configure(Cluster={"TakeoverAfter": "3s"})
    return node.start()


def rename(node):
    node.name = f"new-{node.name}"
    return node


def assert_asks_for_adoption(node):
    node.wait(lambda: node.step("cluster")["state"] in ("failed", "done"), "ended its boot")
    assert "run: muster adopt" in node.step("cluster")["detail"] and node.set_aside() == []


def lose_log(group, node):
    logs = list(node.data.glob(group.engine.log_files))
    shutil.rmtree(logs[0].parent)


@each_engine
def test_a_lone_node_under_another_id_keeps_its_data_until_it_is_claimed(group):
    group.configure(Cluster={"Size": 1, "Store": None})
    node, = group.form(1)
    node.write("kept", "yes")
    member = node.member_id()
    node.stop()

    assert_asks_for_adoption(start_impatiently(rename(node)))
    succeed(node, "adopt", "--yes")
    node.wait(lambda: node.step("cluster")["state"] == "done", "was a member again")
    assert (node.member_id(), node.read("kept"), node.set_aside()) == (member, "yes", [])


@each_engine
def test_a_whole_group_under_new_ids_is_claimed_node_by_node(group):
    nodes = group.form(3)
    nodes[0].write("kept", "yes")
    members = [node.member_id() for node in nodes]
    for node in nodes:
        node.stop()

    for node in nodes:
        start_impatiently(rename(node))
    for node in nodes:
        assert_asks_for_adoption(node)
    for node in nodes:
        succeed(node, "adopt", "--yes")
    wait_in_successor(nodes, None)
    assert_one_cluster(group, nodes)
    assert [node.member_id() for node in nodes] == members and nodes[2].read("kept") == "yes"


def test_a_group_under_new_ids_at_new_addresses_is_restored_from_its_data(group):
    nodes = group.form(2)
    nodes[0].write("kept", "yes")
    old_id = nodes[0].cluster_id()
    for number, node in enumerate(nodes):
        node.stop()
        node.address = group.address(20 + number)

    for node in nodes:
        assert_asks_for_adoption(start_impatiently(rename(node)))
    nodes[1].stop()
    succeed(nodes[0], "restore", "--yes")
    nodes[1].start()
    wait_in_successor(nodes, old_id)
    assert nodes[1].read("kept") == "yes"


def test_a_disk_is_known_by_the_clouds_id_whatever_its_controller_calls_it(group):
    group.muster = str(driver_path("portable-disks"))
    node = group.add()
    node.data.mkdir()

    def boot(serial, disk_id):
        (node.data / "disk-serial").write_text(serial)
        (node.data / "disk-id").write_text(f"{disk_id}\n")
        return start_impatiently(node)

    member = boot("scsi-1", "").wait_ready().member_id()
    node.stop()
    boot("scsi-1", "disk-1").wait(lambda: "disk-1" in (node.data / "muster/stamp.json").read_text(), "noted the id")
    node.stop()
    assert boot("nvme-1", "disk-1").wait_ready().member_id() == member
    node.stop()
    assert_asks_for_adoption(boot("nvme-1", "restored-from-a-snapshot"))


def test_a_copy_of_a_running_member_cannot_be_claimed(group):
    original, = group.form(1)
    copy = group.add()
    shutil.copytree(original.data, copy.data)
    copy.write_config()
    result = copy.muster("adopt", "--yes", "--config", copy.config)
    assert result.returncode == 1 and "a copy of a member that may be running" in result.stderr
    assert [each["node"] for each in group.roster()["voters"]] == [original.name]


@each_engine
def test_a_member_without_its_log_joins_afresh_only_once_the_rest_has_quorum(group):
    nodes = group.form(3)
    hurt, old_member = nodes[2], nodes[2].member_id()
    for node in nodes:
        node.kill()
    lose_log(group, hurt)

    cause = start_impatiently(hurt).wait_failed()
    assert "It is kept" in cause and "muster found" in cause and hurt.set_aside() == []
    hurt.stop()
    for node in nodes:
        node.start()
    wait_in_successor(nodes, None)
    assert_one_cluster(group, nodes)
    assert hurt.member_id() != old_member and len(hurt.set_aside()) == 1


@pytest.mark.parametrize("command, kept", [("restore", "yes"), ("found", "")])
def test_a_database_without_its_log_is_restored_from_or_set_aside_unchanged(group, command, kept):
    node, = group.form(1)
    old_id = node.cluster_id()
    node.write("kept", "yes")
    node.stop()
    lose_log(group, node)
    database = (node.data / "member/snap/db").read_bytes()

    start_impatiently(node).wait_failed()
    succeed(node, command, "--yes")
    wait_in_successor([node], old_id)
    assert node.etcdctl("get", "kept", "--print-value-only").strip() == kept
    assert [(each / "member/snap/db").read_bytes() for each in node.set_aside()] == [database]
    assert_one_cluster(group, [node, *group.form(1)])
