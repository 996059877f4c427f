"""Workers join a cluster of real API servers."""

from lab.local.checks import assert_signalled_once


def test_a_worker_joins_one_control_plane(group):
    group.configure(Cluster={"Size": 1})
    voter, worker = group.add().start(), group.add_worker().start()
    voter.wait_ready()
    worker.wait_ready()
    assert voter.nodes().keys() == {voter.name, worker.name}
    assert_signalled_once(group, [voter, worker])
