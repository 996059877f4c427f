"""A joiner that has others waiting behind it admits them without etcd's wait, and restarts before it is ready."""

import json
import signal
from pathlib import Path

import pytest

from lab.local.checks import assert_one_cluster
from lab.local.turns import holders

pytestmark = pytest.mark.strict_admission


def is_guarded(node):
    return "strict-reconfig-check=false" not in Path(f"/proc/{node.engine_pid()}/cmdline").read_text()


def enter_as_waiting(group, node):
    """As the node itself does before it asks etcd."""
    roster = group.roster()
    roster["voters"].append({"node": node.name, "address": node.address, "client_port": 2379, "peer_port": 2380,
                             "member_id": None, "state": "joining", "takes_turns": node.name})
    roster["revision"] += 1
    (group.store / "next").write_text(json.dumps(roster))
    (group.store / "next").replace(group.store / "roster.json")
    return node


def test_the_second_voter_admits_the_third_and_restarts_before_it_is_ready(group):
    founder = group.add().start().wait_ready()
    founder.write("key", "value")
    founders_etcd = founder.engine_pid()
    third = enter_as_waiting(group, group.add())
    second = group.add().start()
    second.wait_log("admitting the nodes that wait to join")
    second.send_to_steps(signal.SIGSTOP)
    assert not is_guarded(second) and group.verdicts(second) == []

    third.start().wait_ready()
    second.send_to_steps(signal.SIGCONT)
    nodes = [founder, second.wait_ready(), third]
    assert all(map(is_guarded, nodes)) and founder.engine_pid() == founders_etcd
    assert_one_cluster(group, nodes)
    second.wait(lambda: not holders(group), "gave the turn back")


@pytest.mark.long
def test_beside_a_dead_voter_it_becomes_a_member_and_restarts_when_that_is_back(group):
    founder = group.add().start().wait_ready()
    third = enter_as_waiting(group, group.add())
    second = group.add().start()
    second.wait_log("admitting the nodes that wait to join")
    second.send_to_steps(signal.SIGSTOP)
    unguarded = second.engine_pid()
    third.start().wait_ready().kill()

    second.send_to_steps(signal.SIGCONT)
    second.wait_log("1 of the other 2 voters are up")
    second.wait_log("a voter of etcd cluster")
    assert second.engine_pid() == unguarded and second.set_aside() == []

    third.start().wait_ready()
    second.wait_log("restarting etcd in its turn")
    second.wait(lambda: not holders(group), "gave the turn back")
    assert is_guarded(second.wait_ready())
    assert_one_cluster(group, [founder, second, third])


@pytest.mark.long
def test_it_leaves_and_joins_again_if_the_third_never_comes(group):
    founder = group.add().start().wait_ready()
    founders_etcd = founder.engine_pid()
    enter_as_waiting(group, group.add())
    second = group.add().start().wait_ready()
    assert "leaving in order to join again" in second.log() and is_guarded(second)
    assert len(founder.members()) == 2 and founder.engine_pid() == founders_etcd


@pytest.mark.parametrize("reason", ["data", pytest.param("option", marks=pytest.mark.long)])
def test_the_guard_stays_among_voters_with_data_or_by_the_operators_word(group, reason):
    group.configure(Etcd={"Option": "strict-reconfig-check=true" if reason == "option" else None})
    founder = group.add().start().wait_ready()
    if reason == "data":
        founder.write("key", "value")
        group.form(1)
    enter_as_waiting(group, group.add())
    assert "admitting the nodes" not in group.add().start().wait_ready().log()
