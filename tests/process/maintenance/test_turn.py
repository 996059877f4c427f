"""The turn: muster maintenance and muster restart, with real engines and a client that writes throughout."""

import contextlib
import itertools
import shutil
import time

import pytest

from lab.drivers import AGENT
from lab.local.checks import assert_one_cluster
from lab.local.strikes import Strike
from lab.local.turns import fails, holders, in_background, leader_of, orders, planned, serving_throughout, succeeds
from lab.marks import each_engine, each_launched_engine


@pytest.fixture
def group(group, engine):
    group.configure(Cluster={"WatchEvery": "1s"})
    return group


@each_engine
def test_voters_that_all_ask_for_maintenance_reboot_one_after_another(group, engine):
    nodes = group.form(3)
    waiting = {node: in_background(node, "maintenance", "begin") for node in nodes}
    with serving_throughout(group, nodes) if engine != "swarm" else contextlib.nullcontext():
        while waiting:
            holder, = nodes[0].wait(lambda: [node for node in waiting if waiting[node].poll() is not None],
                                    "got the turn")
            said = (command := waiting.pop(holder)).communicate()[0]
            assert command.returncode == 0, said
            assert holders(group) == {holder.name: "maintenance"}
            if engine != "swarm":
                holder.wait(lambda: not holder.status()["cluster"]["leader"], "was a follower")
            holder.kill()
            assert all(command.poll() is None for command in waiting.values())
            holder.start().wait_ready()
    nodes[0].wait(lambda: not holders(group), "saw the turn given back")
    assert_one_cluster(group, nodes)


def test_the_turn_is_shown_excludes_leaving_and_ends_with_its_holder(group):
    nodes = group.form(3)
    holder = leader_of(nodes)
    other, third = (node for node in nodes if node is not holder)
    assert "may stop now" in succeeds(holder, "maintenance", "begin")
    assert "handing the leadership over" in holder.log()
    held = f"node {holder.name} holds the turn, for maintenance"
    assert held in fails(other, 75, "maintenance", "begin", "--timeout", "3s")
    assert held in fails(other, 75, "restart", "--timeout", "3s")
    other.wait(lambda: held in other.muster("status").stdout, "showed the turn")
    assert (planned(other)["turn"]["reason"], planned(holder)["turn"]["action"]) == (held, "hold")

    # It outlasts a crash of the agent, and a restart within it.
    running = holder.engine_pid()
    holder.send_to_steps(9)
    succeeds(holder, "restart")
    assert holder.engine_pid() != running and holders(group) == {holder.name: "maintenance"}

    # A command that is killed while it waits leaves no wish behind.
    interrupted = in_background(other, "maintenance", "begin")
    assert held in interrupted.stdout.readline()
    interrupted.kill()
    interrupted.communicate()
    succeeds(holder, "maintenance", "end")
    succeeds(holder, "maintenance", "begin")

    leaving = in_background(third, "leave", "--yes")
    third.wait_log(f"waiting to leave until node {holder.name} has given the turn back")
    holder.kill()
    succeeds(other, "remove", holder.name, "--yes")
    assert holders(group) == {}
    leaving.communicate()
    assert leaving.returncode == 0
    assert "the cluster has 1 voters, and Size= is 3" in fails(other, 75, "maintenance", "begin", "--timeout", "3s")


def test_nobody_gets_the_turn_while_a_voter_is_down(group):
    first, second, third = group.form(3)
    third.kill()
    first.wait(lambda: "is down" in (first.status()["cluster"]["concern"] or ""), "missed a voter")
    assert "voter node3 is down" in fails(first, 75, "maintenance", "begin", "--timeout", "3s")
    assert "node3 to accept" in fails(first, 75, "restart", "--all", "--timeout", "8s")
    assert holders(group) == orders(group) == {} and "restarting" not in first.log() + second.log()


@each_launched_engine
def test_restart_all_gives_every_voter_its_present_configuration(group, engine, tmp_path):
    nodes = group.form(3)
    assert nodes[0].status()["restart_due"] is None and "engine" not in planned(nodes[0])
    program = tmp_path / engine
    program.symlink_to(group.engine.binary)
    group.configure(**{group.engine.section: {"Binary": program}})
    for node in nodes:
        node.write_config()
    assert "has changed since" in nodes[0].muster("status").stdout
    assert "muster restart" in planned(nodes[0])["engine"]["reason"]

    with serving_throughout(group, nodes):
        elsewhere = group.add()
        elsewhere.config.write_text("[Node]\nPlatform=none\nId=desk\n")
        succeeds(elsewhere, "restart", "--all", "--store", f"file://{group.store}", "--config", elsewhere.config)
    for node in nodes:
        with open(f"/proc/{node.engine_pid()}/cmdline") as arguments:
            assert arguments.read().split("\0")[0] == str(program)
        assert node.log().count(f"restarting {engine} in its turn") == 1 and node.status()["restart_due"] is None
    assert holders(group) == orders(group) == {}
    assert_one_cluster(group, nodes)

    program.unlink()
    program.symlink_to(shutil.which("true"))
    assert f"{program} has changed" in nodes[0].status()["restart_due"]


def test_restart_all_stops_at_the_first_fault_and_says_why(group):
    nodes = group.form(3)
    running = [node.engine_pid() for node in nodes]
    for mistake, cause in [({"Etcd": {"Nonsense": 1}}, "Nonsense"), ({"Etcd": {"Binary": "absent"}}, "cannot find"),
                           ({"Cluster": {"Size": 5}}, "changed outside [Etcd]")]:
        nodes[2].settings = mistake
        nodes[2].write_config()
        said = fails(nodes[0], 1, "restart", "--all")
        assert "stopped at node node3" in said and cause in said
        assert cause in fails(nodes[2], 1, "restart")
    assert [node.engine_pid() for node in nodes] == running


@pytest.mark.long
def test_a_voter_that_does_not_come_back_keeps_the_turn_until_it_is_mended(group):
    group.configure(Node={"Timeout": "25s"})
    nodes = group.form(3)
    for node in nodes:
        node.settings = group.engine.with_unknown_setting("nonsense")
        node.write_config()
    with serving_throughout(group, nodes):
        assert "flag provided but not defined" in fails(nodes[0], 1, "restart", "--all", "--timeout", "2min")
        broken, = (node for node in nodes if node.name in holders(group))
        assert orders(group) == {broken.name: "failed"}
        broken.settings = {}
        broken.write_config()
        succeeds(broken, "restart", "--timeout", "2min")
    assert holders(group) == {} and sum("restarting etcd" in node.log() for node in nodes) == 1


@pytest.mark.long
@each_launched_engine
@pytest.mark.parametrize("kind", ["power", "kill"])
def test_a_rolling_restart_survives_a_crash_after_each_change(group, kind, tmp_path):
    nodes = group.form(3)
    victim = nodes[2]
    for position in itertools.count(1):
        strike = Strike(tmp_path / f"strike{position}", position, kind)
        strike.log.write_text("\n" * position)
        succeeds(victim, "maintenance", "begin")
        victim.stop()
        victim.start(strike.environment).wait_ready()
        victim.wait(lambda: not holders(group), "gave the turn back")
        running = [node.engine_pid() for node in nodes]
        strike.log.write_text("")
        command = in_background(nodes[0], "restart", "--all")
        # A power cut outside its turn may fall within another's, which no gate can prevent.
        with serving_throughout(group, nodes if kind == "kill" else nodes[:2]):
            while command.poll() is None:
                if victim.process.poll() is not None:
                    victim.start()
                time.sleep(0.1)
            struck = strike.struck()
            strike.call_off()
            if victim.process.poll() is not None:
                victim.start()
        assert command.returncode == 0, (struck, command.communicate()[0], group.logs())
        command.communicate()
        assert all(node.wait_ready().engine_pid() != pid for node, pid in zip(nodes, running)), struck
        if not struck:
            break
    assert position > 4
    assert_one_cluster(group, nodes)


@pytest.mark.parametrize("engine", ["swarm"])
def test_a_worker_needs_no_turn_and_muster_run_does_not_restart_dockerd(group):
    group.configure(Cluster={"Size": 1})
    manager, = group.form(1)
    worker = group.add_worker().start().wait_ready()
    succeeds(worker, "maintenance", "begin")
    assert holders(group) == {}
    assert "does not control dockerd" in fails(manager, 1, "restart")
    succeeds(manager, "maintenance", "begin")
    assert holders(group) == {manager.name: "maintenance"}


def test_the_turn_is_refused_while_a_voter_runs_the_last_release(group, last_release):
    group.muster = last_release
    old = group.add(Cluster={"WatchEvery": None}).start().wait_ready()
    group.muster = str(AGENT)
    new, _ = group.form(2)
    for command in (["maintenance", "begin"], ["restart"], ["restart", "--all"]):
        assert "voter node1 runs muster 0.1.0" in fails(new, 1, *command)
    assert holders(group) == orders(group) == {}

    old.stop()
    old.start().wait_ready()
    new.wait(lambda: all("takes_turns" in each for each in group.roster()["voters"]), "saw all enrolled")
    succeeds(new, "maintenance", "begin")
    succeeds(new, "maintenance", "end")

    # Its entry still says that it takes part.
    group.muster = last_release
    old.stop()
    old.start().wait_ready()
    group.muster = str(AGENT)
    running = new.engine_pid()
    assert "node1 to accept" in fails(new, 75, "restart", "--all", "--timeout", "8s")
    assert new.engine_pid() == running and orders(group) == {}


def test_mistakes_in_the_command(group):
    node = group.add()
    assert "begin" in fails(node, 64, "maintenance")
    assert "--all" in fails(node, 64, "restart", "--store", "file:///nowhere")
    assert "not running" in fails(node, 1, "maintenance", "begin")
    group.configure(Cluster={"Size": 1, "Store": None})
    node.start().wait_ready()
    assert "--timeout" in fails(node, 64, "maintenance", "begin", "--timeout", "soon")
    assert "not in maintenance" in succeeds(node, "maintenance", "end")
    running = node.engine_pid()
    succeeds(node, "restart")
    assert node.engine_pid() != running
