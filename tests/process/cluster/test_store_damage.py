"""Whatever is deleted from the store or rolled back in it, there is one cluster, and the store is mended."""

import json
import shutil
import signal

import pytest

from lab.clouds import faults
from lab.local.checks import assert_one_cluster, assert_signalled_once, wait_verdict
from lab.marks import each_engine


@pytest.fixture(autouse=True)
def watchful(group):
    group.configure(Cluster={"WatchEvery": "1s"})


def add_impatient(group, **cluster):
    return group.add(Cluster={"TakeoverAfter": "3s", **cluster})


def stored(group):
    return {str(path.relative_to(group.store)): path.read_bytes() for pattern in ("secrets/*/*.json", "roster.json")
            for path in group.store.glob(pattern)}


def delete_roster(group):
    (group.store / "roster.json").unlink()


def roll_back_to_claim(group):
    roster = group.roster()
    founder = {**roster["voters"][0], "state": "joining"}
    del founder["member_id"], roster["cluster_id"]
    (group.store / "roster.json").write_text(json.dumps({**roster, "state": "claimed", "revision": 1,
                                                         "voters": [founder]}))


def roll_back_to_founder(group):
    roster = group.roster()
    (group.store / "roster.json").write_text(json.dumps({**roster, "revision": 2, "voters": roster["voters"][:1]}))


def delete_secrets(group):
    shutil.rmtree((group.store / "secrets").rename(group.directory / "deleted"))


def delete_everything(group):
    delete_secrets(group)
    (group.store / "formed.json").unlink(missing_ok=True)
    delete_roster(group)


def delete_roster_and_mark(group):
    delete_roster(group)
    (group.store / "formed.json").unlink(missing_ok=True)


@each_engine
def test_idle_members_write_back_whatever_the_store_loses(group):
    nodes = group.form(2)
    assert_one_cluster(group, nodes)
    before = stored(group)

    for damage in delete_roster, roll_back_to_claim, roll_back_to_founder, delete_secrets, delete_everything:
        damage(group)
        nodes[0].wait(lambda: stored(group) == before and (group.store / "formed.json").exists(),
                      f"undid {damage.__name__}")
    assert_one_cluster(group, [*nodes, *group.form(1)])
    assert_signalled_once(group, nodes)


@pytest.mark.parametrize("engine, damage", [
    ("etcd", delete_roster), ("etcd", roll_back_to_claim), ("etcd", delete_roster_and_mark),
    ("swarm", delete_roster), ("nomad", roll_back_to_claim)])
def test_a_new_voter_founds_nothing_in_a_damaged_store_and_names_the_ways_out(group, damage):
    member, = group.form(1)
    member.write("kept", "yes")
    member.stop()
    damage(group)
    before = stored(group)

    newcomer = add_impatient(group).start()
    verdict = wait_verdict(group, newcomer)
    assert verdict.status == "failure" and "muster forget" in verdict.reason and "muster found" in verdict.reason
    assert "muster restore" in verdict.reason
    assert stored(group) == before

    newcomer.stop()
    assert_one_cluster(group, [member.start().wait_ready(), newcomer.start().wait_ready()])
    assert newcomer.read("kept") == "yes"


def test_a_wiped_founder_does_not_found_again_under_its_old_claim(group):
    node, = group.form(1)
    node.stop()
    shutil.rmtree(node.data)
    group.configure(Cluster={"TakeoverAfter": "3s"})
    roll_back_to_claim(group)
    assert "has been rolled back" in node.start().wait_failed()
    assert node.engine_pid() is None


def test_a_takeover_asks_the_peers(group):
    nodes = group.form(2)
    for node in nodes:
        node.send_to_steps(signal.SIGSTOP)
    roll_back_to_claim(group)
    (group.store / "formed.json").unlink(missing_ok=True)

    newcomer = add_impatient(group, Peers=" ".join(node.address for node in nodes)).start()
    newcomer.wait(lambda: "not founding" in newcomer.log() or group.verdicts(newcomer), "asked")
    assert group.roster()["revision"] == 1 and group.verdicts(newcomer) == []
    assert "may still be running" in newcomer.muster("found").stderr
    for node in nodes:
        node.send_to_steps(signal.SIGCONT)
    assert_one_cluster(group, [*nodes, newcomer.wait_ready()])


@pytest.mark.parametrize("damage", [delete_roster, delete_roster_and_mark])
@pytest.mark.parametrize("command", ["found", "forget"])
def test_an_operator_gets_out_of_a_damaged_store(group, command, damage):
    member, = group.form(1)
    old_id = member.cluster_id()
    member.stop()
    damage(group)

    newcomer = group.add().start()
    newcomer.wait_log("has been rolled back")
    result = newcomer.muster(command, "--yes")
    assert result.returncode == 0, result.stderr
    newcomer.wait(lambda: (newcomer.status().get("cluster") or {}).get("ready"), "founded")
    assert newcomer.cluster_id() != old_id
    assert json.loads((group.store / "formed.json").read_text())["cluster_id"] == newcomer.cluster_id()


@each_engine
def test_a_member_with_quorum_serves_on_beside_a_strangers_roster(group):
    old, = group.form(1)
    old_id = old.cluster_id()
    old.write("kept", "yes")
    old.send_to_steps(signal.SIGSTOP)
    delete_everything(group)
    new, = group.form(1)
    roster = group.roster()

    old.send_to_steps(signal.SIGCONT)
    old.wait_log(f"this is a member of cluster {old_id}, but file://{group.store} names cluster {new.cluster_id()}")
    assert old.wait_ready().read("kept") == "yes"
    assert old.set_aside() == [] and group.roster() == roster
    assert_signalled_once(group, [old])


@each_engine
def test_a_reply_that_was_cut_short_is_read_again(group, cloud):
    group.use_s3()
    first, = group.form(1)
    first.send_to_steps(signal.SIGSTOP)
    cloud.inject(faults.spoil_first_replies(lambda body: body[:len(body) // 2] if body.startswith(b"{") else body),
                 service="s3", method="GET", times=None)
    second = group.add().start()
    second.wait(lambda: "joining" in second.log() or group.verdicts(second), "read the roster")
    first.send_to_steps(signal.SIGCONT)
    assert wait_verdict(group, second).status == "success"
    assert "damaged" not in second.log()
