"""Founding and joining, the same over each engine."""

import signal
import threading

import pytest

from lab.local.checks import assert_one_cluster, assert_signalled_once, wait_verdict
from lab.clouds.aws import faults
from lab.local import ROSTER_PUT
from lab.marks import each_engine, each_launched_engine

ATTEMPTS = [pytest.param(engine, number, marks=[pytest.mark.long] * (number >= 2))
            for engine, count in (("etcd", 20), ("swarm", 2), ("nomad", 2)) for number in range(count)]


@pytest.mark.strict_admission
@pytest.mark.parametrize("engine, attempt", ATTEMPTS)
def test_seven_nodes_that_start_at_the_same_instant_form_one_cluster(group, attempt):
    if attempt % 2:
        # Every first claim is held until all seven have read "no roster".
        group.use_s3()
        claims = threading.Barrier(7)
        group.cloud.inject(faults.before(lambda _: claims.wait(120)), times=7, **ROSTER_PUT)
    group.configure(Cluster={"Size": 7})

    nodes = [group.add().start() for _ in range(7)]
    group.cloud.wait_for_signals(7, timeout=600)

    assert_signalled_once(group, nodes)
    assert_one_cluster(group, nodes)


@each_engine
def test_nodes_that_are_created_one_after_another_do_not_wait_for_each_other(group):
    for count in (1, 2, 3):
        node = group.add().start()
        assert wait_verdict(group, node).status == "success"
        members = node.members()
        assert len(members) == count and members[node.member_id()].votes


@each_engine
def test_ready_when_full_waits_for_every_voter(group):
    group.configure(Cluster={"Size": 2, "ReadyWhen": "full"})
    first = group.add().start()
    first.wait_log("waiting for 2 voters (ReadyWhen=full); there are 1")
    assert group.verdicts(first) == []

    second = group.add().start().wait_ready()
    assert_signalled_once(group, [first.wait_ready(), second])


@each_engine
def test_a_lone_node_needs_no_store(group):
    group.configure(Cluster={"Size": None, "Store": None})
    node = group.add().start().wait_ready()
    node.write("kept", "yes")
    assert node.stop() == 0

    assert node.start().wait_ready().read("kept") == "yes"
    assert_signalled_once(group, [node])


def test_membership_is_announced_once_though_the_gate_waits_for_it_too(group):
    node, = group.form(1)
    gate = node.muster("step", "joined")
    assert gate.returncode == 0 and (node.log() + gate.stderr).count("a voter of etcd cluster prod") == 1


@each_launched_engine
def test_a_joiner_with_the_other_tls_setting_fails_at_once(group):
    group.form(1)
    joiner = group.add(**{group.engine.section: {"TLS": "off"}}).start()
    assert "founded with TLS=auto, but this node has TLS=off" in wait_verdict(group, joiner).reason
    assert len(group.roster()["voters"]) == 1


@each_launched_engine
def test_a_missing_engine_fails_before_any_claim(group):
    node = group.add(**{group.engine.section: {"Binary": "/nowhere/program"}}).start()
    assert "cannot find the program /nowhere/program" in wait_verdict(group, node).reason
    assert group.roster() is None


@each_launched_engine
def test_an_engine_that_will_not_start_is_quoted(group):
    node = group.add(Node={"Timeout": "15s"}, **group.engine.with_unknown_setting("no-such-flag")).start()
    verdict = wait_verdict(group, node)
    assert verdict.status == "failure" and f"{group.engine.unknown_setting}no-such-flag" in verdict.reason


@each_engine
def test_the_store_of_another_cluster_is_refused(group, engine):
    group.form(1)
    other = group.add(Cluster={"Name": "staging"}).start()
    assert f"holds {engine} cluster prod, not {engine} cluster staging" in wait_verdict(group, other).reason


@each_engine
def test_found_never_waits_for_someone_else(group):
    follower = group.add(Cluster={"Found": "never"}).start()
    follower.wait_log("Found=never is set")
    founder = group.add().start().wait_ready()
    assert_one_cluster(group, [founder, follower.wait_ready()])


@each_engine
def test_a_commit_that_lands_late_still_wins(group):
    group.use_s3()
    late = faults.ApplyLate()
    group.cloud.inject(late, when=lambda request: b'"formed"' in request.body, **ROSTER_PUT)
    group.cloud.inject(faults.drop(), when=lambda request: b'"formed"' in request.body, times=None,
                       **ROSTER_PUT)
    founder = group.add().start()
    founder.wait_log("recording the new cluster in the roster: ")
    founded = founder.cluster_id()

    late.release()
    assert founder.wait_ready().cluster_id() == founded == group.roster()["cluster_id"]
    assert founder.set_aside() == []


@each_engine
def test_a_founder_that_was_overtaken_sets_its_data_aside_and_joins(group):
    group.use_s3()
    group.configure(Cluster={"TakeoverAfter": "1s"})
    slow = group.add()
    paused = group.cloud.inject(faults.before(lambda _: slow.send(signal.SIGSTOP), deliver=False),
                                when=lambda request: b'"formed"' in request.body, **ROSTER_PUT)
    slow.start().wait(lambda: paused.hits, "tried to commit")
    winner = group.add().start().wait_ready()

    slow.send(signal.SIGCONT)
    assert_one_cluster(group, [winner, slow.wait_ready()])
    assert len(list(slow.set_aside()[0].glob(group.engine.log_files))) == 1
    assert_signalled_once(group, [winner, slow])


@pytest.mark.parametrize("had_data", [False, True])
def test_every_try_to_start_an_engine_that_keeps_ending_tells_why_it_last_ended(group, had_data):
    node = group.add()
    if had_data:
        node.start().wait_ready().stop()
        node.log_file.unlink()

    # It outlasts the pause before its first restart, so that restart follows at once on its end.
    starts, program = group.directory / "starts", group.directory / "etcd"
    program.write_text(f"""#!/bin/sh
[ "$1" = --version ] && exec {group.etcd} --version
[ -e {starts} ] || sleep 1.5
echo >> {starts}
echo the disk is on fire
exit 1
""")
    program.chmod(0o755)
    node.settings = {"Etcd": {"Binary": program}}
    node.start().wait(lambda: starts.exists() and starts.read_text().count("\n") >= 3, "tried three times")
    node.kill()

    said = [line for line in node.log().splitlines() if line.startswith("cluster: ")]
    tries = [line for line in said if ("from this node's own data" if had_data else "founding etcd") in line]
    later = [line for line in tries[1:] if not line.endswith("etcd is starting")]
    assert later and all("etcd stopped: the disk is on fire" in line for line in later), node.log()
