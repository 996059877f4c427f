"""muster adopt, on clusters that were built without muster."""

import contextlib
import json
import shutil
import subprocess

import pytest

from lab.local.checks import assert_one_cluster
from lab.drivers import AGENT
from lab.engines.etcd_by_hand import HandBuilt


@pytest.fixture
def by_hand(group):
    group.configure(Cluster={"Found": "never"})
    with contextlib.ExitStack() as stack:
        yield lambda count, tls=False: HandBuilt(group, stack, count, tls)


def adopt_argv(node):
    node.write_config()
    return [AGENT, "adopt", "--yes", "--config", node.config]


def adopt(node):
    return node.muster(*adopt_argv(node)[1:])


def adopt_together(nodes):
    runs = [subprocess.Popen(adopt_argv(node), env=node.environment()) for node in nodes]
    assert [run.wait() for run in runs] == [0] * len(nodes)


def test_three_etcd_members_are_adopted_with_no_restart_or_election_and_one_is_replaced(group, by_hand):
    etcd = by_hand(3, tls=True)
    a, b, c = etcd.nodes
    group.configure(Etcd={"CAFile": etcd.ca.certificate, "CAKeyFile": etcd.ca.key})
    before = etcd.raft_state()

    # One agent comes too early, and signals failure. That must not make its member leave later.
    assert "muster adopt" in c.start().wait_failed()
    c.wait(lambda: group.verdicts(c) == ["failure"], "signalled")
    adopt_together(etcd.nodes)
    for node in (a.start(), b.start(), c):
        node.wait(lambda: (node.status()["cluster"] or {}).get("whole"), "saw the cluster whole")

    assert etcd.raft_state() == before
    assert [(process.poll(), node.engine_pid()) for node, process in etcd.processes.items()] == [(None, None)] * 3
    assert {voter["node"]: (int(voter["member_id"], 16), voter["state"]) for voter in group.roster()["voters"]} == {
        node.name: (state[0], "member") for node, state in zip(etcd.nodes, before)}
    assert c.read("kept") == "yes"
    assert "already" in adopt(a).stdout

    b.kill()
    etcd.processes[b].kill()
    assert a.wait(lambda: a.muster("remove", b.name, "--yes").returncode == 0, "removed the dead member")
    d, = group.form(1)
    assert d.read("kept") == "yes"
    assert set(d.etcd_members()) == {a.member_id(), c.member_id(), d.member_id()}

    # Once the old process ends, muster's own etcd takes its place.
    for node in (a, c):
        etcd.processes[node].terminate()
        node.wait(lambda: node.engine_pid() and node.status()["state"] == "ready", "took etcd over")
    assert_one_cluster(group, [d, a, c])
    assert [int(node.member_id(), 16) for node in (a, c)] == [before[0][0], before[2][0]]


def test_what_does_not_match_is_refused_with_nothing_left_behind(group, by_hand):
    etcd = by_hand(1)
    node, = etcd.nodes
    other, = by_hand(1).nodes
    for settings, complaint in [
        ({}, "would not trust a CA that muster makes"),
        ({"TLS": "off", "DataDirectory": node.directory}, "holds no data of etcd"),
        ({"TLS": "off", "ClientPort": 2479}, "client port does not answer"),
        ({"TLS": "off", "PeerPort": 2480}, "peer port does not answer"),
    ]:
        node.settings = {"Etcd": settings}
        refused = adopt(node)
        assert refused.returncode == 1 and complaint in refused.stderr
    node.settings = other.settings = {"Etcd": {"TLS": "off"}}
    node.write_config()
    assert "--yes" in node.muster("adopt", "--config", node.config).stderr

    member, = json.loads(etcd.etcdctl("member", "list", "-w", "json"))["members"]
    etcd.etcdctl("member", "update", f"{member['ID']:x}", "--peer-urls=http://etcd1.example.net:2380")
    assert "lists this member at etcd1.example.net" in adopt(node).stderr
    etcd.etcdctl("member", "update", f"{member['ID']:x}", f"--peer-urls={etcd.url(node, 2380)}")
    assert list(group.store.iterdir()) == []

    assert adopt(other).returncode == 0
    assert "give each its own Store=" in adopt(node).stderr
    etcd.processes[node].kill()
    etcd.processes[node].wait()
    assert "no etcd is running" in adopt(node).stderr
    assert [path.name for path in node.data.iterdir()] == ["member"]


def test_adoption_without_a_store_with_provided_certificates_and_backing_out(group, by_hand):
    etcd = by_hand(1, tls=True)
    old, new = *etcd.nodes, group.add()
    group.configure(Cluster={"Store": "none", "Peers": [old.address, new.address]})
    for node in (old, new):
        pair = etcd.pairs.get(node) or etcd.issue(node)
        node.settings = {"Etcd": {"TLS": "provided", "CAFile": pair.ca, "CertFile": pair.certificate,
                                  "KeyFile": pair.key}}
    assert "muster adopt" in old.start().wait_failed()
    assert adopt(old).returncode == 0
    old.wait_ready()
    assert new.start().wait_ready().read("kept") == "yes"

    etcd.processes[old].terminate()
    old.wait(old.engine_pid, "took etcd over")
    old.stop()
    shutil.rmtree(old.data / "muster")
    etcd.start(old)
    assert old.wait(lambda: etcd.etcdctl("get", "kept", "--print-value-only", check=False), "served again") == "yes\n"


def build_swarm_by_hand(swarms, managers, workers):
    def call(node, path, **body):
        endpoint = f"{node.address}:2377"
        return node.docker.serve("POST", path, {}, {"ListenAddr": "0.0.0.0:2377", "AdvertiseAddr": endpoint,
                                                    "Availability": "active", **body})

    call(managers[0], "/swarm/init")
    for node in managers[1:] + workers:
        call(node, "/swarm/join", JoinToken=swarms.swarm.token, RemoteAddrs=[f"{managers[0].address}:2377"])
    for node in managers[1:]:
        node.docker.node.spec["Role"] = "manager"
        node.wait(lambda: node.docker.managing, "became a manager")
    for node in managers + workers:
        node.docker.calls.clear()


def test_a_swarm_is_adopted_as_it_runs_and_a_manager_is_replaced(swarms):
    swarms.configure(Cluster={"Found": "never"})
    managers, worker = [swarms.add() for _ in range(3)], swarms.add_worker()
    build_swarm_by_hand(swarms, managers, [worker])
    ids, leader = {node: node.docker.node.id for node in swarms.nodes}, swarms.leader()

    assert "adopt a voter first" in adopt(worker).stderr
    for node, role, complaint in [(managers[0], "worker", "is a voter, but Role= is worker"),
                                  (worker, "voter", "this node is a worker")]:
        right, node.settings = node.settings, {**node.settings, "Cluster": {"Role": role}}
        assert complaint in adopt(node).stderr
        node.settings = right
    adopt_together(managers)
    assert adopt(worker).returncode == 0
    for node in swarms.nodes:
        node.start()
    assert {node: node.wait_ready().member_id() for node in swarms.nodes} == ids
    assert swarms.leader() is leader and [node.changes() for node in swarms.nodes] == [[]] * 4
    assert swarms.secrets("workers")["join_token"] == swarms.swarm.token

    dead = swarms.followers()[0]
    dead.power_cut()
    leader.wait(lambda: leader.muster("remove", dead.name, "--yes").returncode == 0, "removed the dead manager")
    new, = swarms.form(1)
    voters = {node.member_id() for node in [*managers, new] if node is not dead}
    assert {id for id, node in swarms.swarm.nodes.items() if node.raft_address} == voters
    assert {voter["member_id"] for voter in swarms.roster()["voters"]} == voters
