"""A call to dockerd hangs, which holds the cluster loop's turn for 45 s. What must not wait for it does not."""

import json
import signal
import threading
import time
import urllib.error
import urllib.request

import pytest

PORT = 18643
CUT = "cutting a slow call short"


def ask(node, path):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://{node.address}:{PORT}{path}", timeout=30).status
    except urllib.error.HTTPError as refusal:
        return refusal.code


@pytest.fixture
def scaling(cloud):
    return cloud.autoscaling.create_group("all", termination_hook="leave")


@pytest.fixture
def stuck(swarms, cloud, scaling):
    """A ready manager, whose dockerd then answers nothing until `answering` is set. `hung` lists the calls."""
    vm = cloud.add_instance()
    scaling.launch(vm)
    endpoints = dict(line.split("=") for line in cloud.endpoints(vm).splitlines()[1:] if line)
    node = swarms.add(vm.id, Node={"Platform": "aws", "Id": None, "HealthPort": PORT}, Endpoints=endpoints,
                      Cluster={"Size": 1, "TerminationHook": "leave"}).start().wait_ready()
    node.vm, node.hung, node.answering = vm, [], threading.Event()
    serve = node.docker.serve

    def hang(*call):
        node.hung.append(call)
        node.answering.wait()
        return serve(*call)

    node.docker.serve = hang
    node.wait(lambda: node.hung, "called dockerd")
    assert (ask(node, "/live"), ask(node, "/ready")) == (200, 200)
    yield node
    node.answering.set()


def test_a_notice_is_seen_and_its_hook_is_held(stuck, scaling):
    action = scaling.terminate(stuck.vm)
    stuck.wait(lambda: action.heartbeats >= 2, "held the hook twice")
    assert stuck.status()["cluster"]["departure"] is None, "a turn has ended"
    assert CUT in stuck.log() and len(stuck.hung) > 1
    assert action.result is None and (ask(stuck, "/live"), ask(stuck, "/ready")) == (200, 503)

    stuck.answering.set()
    stuck.wait(lambda: action.result == "CONTINUE", "released the hook")


def test_the_roster_is_read_and_a_cluster_that_was_given_up_is_not_ready(stuck, swarms):
    roster = swarms.roster()
    successor = {**roster, "revision": roster["revision"] + 1, "generation": "f" * 32, "cluster_id": "successor",
                 "ordered": True, "supersedes": roster["cluster_id"],
                 "voters": [{**roster["voters"][0], "node": "other", "address": swarms.address(200)}]}
    (swarms.directory / "next").write_text(json.dumps(successor))
    (swarms.directory / "next").rename(swarms.store / "roster.json")

    stuck.wait_log(f"{CUT}: the roster says")
    assert ask(stuck, "/ready") == 503
    stuck.wait(lambda: len(stuck.hung) > 1, "began another turn")

    stuck.answering.set()
    stuck.wait(lambda: not stuck.status()["cluster"]["ready"], "ended a turn as not ready")
    assert ask(stuck, "/ready") == 503


def test_after_a_pause_it_is_not_ready_until_it_has_looked_again(stuck):
    stuck.send(signal.SIGSTOP)
    time.sleep(10.5)
    stuck.send(signal.SIGCONT)
    assert ask(stuck, "/ready") == 503

    stuck.answering.set()
    stuck.wait(lambda: ask(stuck, "/ready") == 200, "became ready again")
