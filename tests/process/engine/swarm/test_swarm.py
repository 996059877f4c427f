"""Founding and joining a swarm, against the stand-in for dockerd."""

import json
import signal

import pytest


def entries(swarms):
    return {voter["node"]: (voter["member_id"], voter["state"]) for voter in swarms.roster()["voters"]}


def test_managers_and_workers_that_start_together_make_one_swarm(swarms):
    voters = [swarms.add() for _ in range(5)]
    workers = [swarms.add_worker() for _ in range(2)]
    for node in swarms.nodes:
        node.start()
    for node in swarms.nodes:
        node.wait_ready()

    swarm = swarms.swarm
    assert set(swarm.nodes) == {node.member_id() for node in swarms.nodes}
    assert {node.id for node in swarm.managers()} == {node.member_id() for node in voters}
    assert entries(swarms) == {node.name: (node.member_id(), "member") for node in voters}
    assert sorted(node.changes() for node in swarms.nodes) == [["init"]] + [["join"]] * 6
    assert swarm.most_promotions_at_once == 1
    assert {asker for _, _, asker in swarm.role_changes} == {swarm.leader().id}
    assert [swarms.verdicts(node) for node in workers] == [["success"]] * 2
    assert swarms.secrets("workers") == {"format": 1, "join_token": swarm.token}
    assert not (swarms.store / "secrets/voters").exists()


def test_a_worker_only_reads_the_store_and_never_founds(swarms):
    swarms.use_s3()
    worker = swarms.add_worker()
    key = swarms.cloud.add_user().environment
    worker.start(key).wait_says("a worker never founds")
    swarms.form(1)
    worker.wait_ready()

    requests = [request for request in swarms.cloud.requests_to("s3")
                if key["AWS_ACCESS_KEY_ID"] in request.headers["authorization"]]
    assert {request.method for request in requests} == {"GET"}
    assert not [request for request in requests if "secrets/voters" in request.path]


def test_only_the_roster_makes_a_manager(swarms):
    [founder] = swarms.form(1)
    pretender = swarms.add_worker().start().wait_ready()
    pretender.kill()
    pretender.docker.config_file.write_text(json.dumps({"labels": ["muster.role=voter"]}))
    [second] = swarms.form(1)

    assert [change[0] for change in swarms.swarm.role_changes] == [second.member_id()]


def test_a_voter_that_is_not_ready_is_not_promoted(swarms):
    [founder] = swarms.form(1)
    slow = swarms.add()
    slow.docker.stalled, slow.docker.join_timeout = True, 0.2
    slow.start().wait(lambda: entries(swarms).get(slow.name, [None])[0], "recorded its id")
    [third] = swarms.form(1)
    assert [change[0] for change in swarms.swarm.role_changes] == [third.member_id()]

    slow.docker.stalled = False
    slow.wait_ready()
    assert slow.changes() == ["join"]


def test_promotion_waits_for_an_unreachable_manager_and_both_sides_say_so(swarms):
    swarms.form(3)
    absent = swarms.followers()[0]
    absent.power_cut()
    joiner = swarms.add().start()

    assert f"node {absent.name}" in joiner.wait_says("needs every manager reachable")
    swarms.leader().wait_log(f"({absent.name}) is an unreachable manager")
    assert len(swarms.swarm.managers()) == 3
    absent.boot()
    joiner.wait_ready()
    assert len(swarms.swarm.nodes) == len(swarms.swarm.managers()) == 4


def test_a_join_that_times_out_is_waited_for(swarms):
    swarms.form(1)
    joiner = swarms.add()
    joiner.docker.cut_off, joiner.docker.join_timeout = True, 0.2
    joiner.start().wait_says("pending")
    joiner.kill()
    joiner.start().wait_says("pending")

    joiner.docker.cut_off = False
    joiner.wait_ready()
    assert joiner.changes() == ["join"]
    assert len(swarms.swarm.nodes) == 2


def test_the_loop_goes_on_while_dockerd_has_not_answered_a_join(swarms):
    swarms.form(1)
    joiner = swarms.add()
    joiner.docker.stalled, joiner.docker.join_timeout = True, 3600
    joiner.start().wait(lambda: entries(swarms).get(joiner.name, [None])[0], "recorded its id")
    joiner.wait_says("waiting for dockerd to answer the call to join")

    joiner.docker.stalled = False
    joiner.wait_ready()
    assert joiner.changes() == ["join"]


def test_staying_pending_with_an_id_fails_at_the_deadline_without_a_second_id(swarms):
    swarms.configure(Cluster={"ReapAfter": "1s"})
    swarms.form(1)
    worker = swarms.add_worker(Node={"Timeout": "8s"})
    worker.docker.deaf, worker.docker.join_timeout = True, 0.2
    worker.start().wait_log("not yet registered")

    assert "timed out" in worker.wait_failed()
    assert worker.changes() == ["join"]
    assert swarms.swarm.nodes[worker.member_id()].state == "ready"


def test_a_join_that_never_gets_a_certificate_is_begun_again(swarms):
    swarms.form(1)
    worker = swarms.add_worker(Cluster={"ReapAfter": "1s"})
    worker.docker.cut_off, worker.docker.join_timeout = True, 0.2
    worker.start().wait(lambda: worker.changes()[:3] == ["join", "leave", "join"], "tried again")

    worker.docker.cut_off = False
    worker.wait_ready()
    assert len(swarms.swarm.issued) == 2


def test_a_join_that_muster_did_not_begin_is_left_alone(swarms):
    [founder] = swarms.form(1)
    worker = swarms.add_worker(Cluster={"ReapAfter": "1s"})
    worker.docker.state, worker.docker.error = "error", "certificate expired"

    assert "certificate expired" in worker.start().wait_says("a join that muster did not begin")
    assert worker.changes() == []


@pytest.mark.parametrize("reaped", [False, True])
def test_a_joiner_that_loses_power_ends_with_one_entry(swarms, reaped):
    swarms.configure(Cluster={"ReapAfter": "2s" if reaped else "1h"})
    [founder] = swarms.form(1)
    joiner = swarms.add()
    joiner.docker.stalled, joiner.docker.join_timeout = True, 0.2
    joiner.start()
    ghost = joiner.wait(lambda: joiner.docker.node, "got a certificate").id
    joiner.power_cut()
    if reaped:
        founder.wait_log(f"removed swarm node {ghost}")

    joiner.docker.stalled = False
    joiner.boot().wait_ready()
    assert set(swarms.swarm.nodes) == {founder.member_id(), joiner.member_id()}
    assert (joiner.member_id() != ghost) == reaped
    assert entries(swarms)[joiner.name] == (joiner.member_id(), "member")


def test_a_worker_that_is_down_is_no_ghost_until_its_machine_joins_again(swarms):
    swarms.configure(Cluster={"ReapAfter": "1s"})
    [founder] = swarms.form(1)
    worker = swarms.add_worker().start().wait_ready()
    first = worker.member_id()
    worker.power_cut()
    founder.wait(lambda: swarms.swarm.nodes[first].state == "down", "saw the worker down")
    with swarms.site.lock:
        ghost = swarms.swarm.admit().id
    founder.wait_log(f"removed swarm node {ghost}")
    assert first in swarms.swarm.nodes

    rebuilt = swarms.add_worker(Node={"Id": worker.name}).start().wait_ready()
    founder.wait_log(f"removed swarm node {first}")
    assert set(swarms.swarm.nodes) == {founder.member_id(), rebuilt.member_id()}


def test_a_failed_promotion_is_repaired_by_joining_again(swarms):
    managers = swarms.form(3)
    joiner = swarms.add()
    joiner.docker.promotion_time = 3600
    joiner.start().wait(lambda: len(swarms.swarm.role_changes) == 3, "was promoted")
    first = joiner.docker.node.id
    contact = joiner.docker.calls_to("/swarm/join")[0]["RemoteAddrs"][0]
    [dead] = [node for node in managers if contact == f"{node.address}:2377"]

    dead.power_cut()
    joiner.docker.promotion_time = 0
    joiner.wait_log("own promotion has failed")
    dead.boot()
    joiner.wait_ready()
    assert joiner.changes() == ["join", "leave", "join"]
    assert first not in swarms.swarm.nodes
    assert len(swarms.swarm.nodes) == len(swarms.swarm.managers()) == 4


WRONG_TOKENS = {
    "it is not the swarm's current one": lambda token: token[:-3] + "AAA",
    "it belongs to another swarm": lambda token: f"SWMTKN-1-{'a' * 50}-{'b' * 25}",
    "it is not a token": lambda token: "SWMTKN-1-short",
}


@pytest.mark.parametrize("cause", WRONG_TOKENS)
def test_a_rejected_token_is_named_and_read_again(swarms, cause):
    swarms.form(1)
    swarms.store_token(WRONG_TOKENS[cause](swarms.swarm.token))
    joiner = swarms.add().start()
    joiner.wait_says(f"the join token was rejected: {cause}")

    swarms.store_token(swarms.swarm.token)
    joiner.wait_ready()
    assert set(joiner.changes()) == {"join"}
    assert len(swarms.swarm.issued) == 2


def test_a_token_that_is_rejected_after_the_time_out_reads_the_same(swarms):
    swarms.form(1)
    swarms.store_token(swarms.swarm.token[:-3] + "AAA")
    worker = swarms.add_worker()
    worker.docker.cut_off, worker.docker.join_timeout = True, 0.2
    worker.start().wait_says("pending")
    worker.docker.cut_off = False
    worker.wait_says("the join token was rejected")

    swarms.store_token(swarms.swarm.token)
    worker.wait_ready()


def test_the_leader_publishes_a_rotated_token(swarms):
    swarms.form(1)
    swarms.swarm.rotate_token()
    swarms.add_worker().start().wait_ready()
    assert swarms.secrets("workers")["join_token"] == swarms.swarm.token


def wrong_token(swarms):
    for node in swarms.nodes:
        node.kill()  # or the leader's agent would write the right one back
    swarms.store_token(swarms.swarm.token[:-3] + "AAA")


def no_manager(swarms):
    for node in swarms.nodes:
        node.power_cut()


def no_leader(swarms):
    for node in swarms.followers():
        node.power_cut()


FAULTS = {"token was rejected": wrong_token, "no manager is reachable": no_manager,
          "has no leader": no_leader}


@pytest.mark.parametrize("words", FAULTS)
def test_each_fault_has_its_own_message_and_none_founds(swarms, words):
    swarms.form(3)
    FAULTS[words](swarms)
    joiner = swarms.add(Node={"Timeout": "20s"}, Cluster={"TakeoverAfter": "1s"}).start()

    cause = joiner.wait_failed()
    assert [each for each in FAULTS if each in cause] == [words]
    assert "init" not in joiner.changes()
    joiner.wait(lambda: swarms.verdicts(joiner) == ["failure"], "signalled failure")


def test_a_manager_of_another_swarm_is_not_sent_the_token(swarms):
    [founder] = swarms.form(1)
    founder.power_cut()
    swarms.add(address=founder.address, Cluster={"Store": None, "Size": 1}).start().wait_ready()
    worker = swarms.add_worker().start()

    worker.wait_says(f"not of swarm {swarms.site.swarms[0].id}")
    assert worker.changes() == []


def test_a_peer_that_is_a_manager_prevents_founding(swarms):
    other = swarms.add(Cluster={"Store": None, "Size": 1}).start().wait_ready()
    node = swarms.add(Cluster={"Peers": other.address}).start()

    assert f"of swarm {swarms.swarm.id}" in node.wait_says("not founding")


def test_a_founder_that_lost_its_claim_sets_its_swarm_aside_and_joins(swarms):
    slow = swarms.add()
    serve = slow.docker.serve

    def freeze_after_init(method, path, query, body):
        result = serve(method, path, query, body)
        if path.endswith("/swarm/init"):
            slow.send(signal.SIGSTOP)
        return result
    slow.docker.serve = freeze_after_init
    slow.start().wait(lambda: slow.docker.managing, "made its swarm")
    winner = swarms.add(Cluster={"TakeoverAfter": "1s"}).start().wait_ready()
    slow.send(signal.SIGCONT)

    assert slow.wait_ready().cluster_id() == winner.cluster_id()
    [kept] = slow.set_aside()
    assert swarms.site.swarms[0].id.encode() in next(kept.glob(swarms.engine.log_files)).read_bytes()
