"""Under muster run, which does not control dockerd, a manager of a swarm that was given up."""

import json

import pytest


def give_up(group):
    """As `muster found` on another node does."""
    roster = group.roster()
    founder = {**roster["voters"][0], "node": "other", "address": group.address(200), "member_id": None,
               "state": "joining"}
    claim = {**roster, "revision": roster["revision"] + 1, "generation": "f" * 32, "state": "claimed",
             "cluster_id": None, "ordered": True, "supersedes": roster["cluster_id"], "voters": [founder]}
    (group.directory / "next").write_text(json.dumps(claim))
    (group.directory / "next").rename(group.store / "roster.json")


@pytest.mark.parametrize("engine", ["swarm"])
def test_dockerd_is_ended_and_its_data_stays(group):
    group.configure(Cluster={"WatchEvery": "1s"})
    node, = group.form(1)
    give_up(group)

    node.wait(lambda: node.service.pid is None, "ended dockerd")
    node.wait_log("no cluster has been formed in its place")
    assert list(node.data.glob(group.engine.log_files)) and node.set_aside() == []


def test_without_a_pid_file_the_operator_is_told_to_stop_dockerd(swarms):
    swarms.configure(Cluster={"WatchEvery": "1s"})
    node, = swarms.form(1)
    give_up(swarms)

    node.wait_says("stop dockerd yourself")
    assert node.status()["state"] != "ready" and node.changes() == ["init"]
