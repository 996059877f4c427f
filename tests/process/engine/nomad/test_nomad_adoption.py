"""muster adopt, on Nomad clusters that were set up without muster."""

import contextlib
import json
import os
import subprocess

import pytest

from lab.drivers import AGENT
from lab.engines.nomad_by_hand import GOSSIP_KEY, HandBuilt
from lab.engines.nomad_jobs import Job
from lab.local.checks import assert_one_cluster
from lab.local.storeless import export, secrets_import


@pytest.fixture
def engine():
    return "nomad"


@pytest.fixture
def by_hand(group):
    group.configure(Cluster={"Found": "never"})
    with contextlib.ExitStack() as stack:
        yield lambda *counts, **options: HandBuilt(group, stack, *counts, **options)


def start_adoption(node, token=None):
    node.write_config()
    return subprocess.Popen([AGENT, "adopt", "--yes", "--config", node.config], text=True, stderr=subprocess.PIPE,
                            env={**node.environment(), "NOMAD_TOKEN": token or ""})


def complaint(node, token=None):
    """None once it is adopted."""
    run = start_adoption(node, token)
    said = run.communicate()[1]
    assert run.returncode in (0, 1), said
    return said if run.returncode else None


def adopt(node, token=None):
    """On a busy machine, an election may get in its way."""
    def attempt():
        said = complaint(node, token)
        assert not said or "quorum" in said or "in time" in said, said
        return not said

    node.wait(attempt, "was adopted")


def switch_over(cluster, node):
    """With the old process gone, only muster's can answer."""
    cluster.stop(node)
    node.wait(lambda: node.group.engine.ask(node, "GET", "/v1/agent/health")[0] if node in cluster.servers
              else "starting nomad from" in node.log(), "took Nomad over")
    node.wait_ready()


def test_a_secured_cluster_is_adopted_as_it_runs_and_keeps_its_data_its_secrets_and_its_names(group, by_hand):
    group.configure(Cluster={"Size": 1})
    cluster = by_hand(1, 1, acl=True, tls=True, gossip=True)
    server, client = cluster.nodes
    cluster.call("/v1/var/kept", "PUT", {"Items": {"value": "yes"}})
    ca = {"CAFile": cluster.ca.certificate, "CAKeyFile": cluster.ca.key}
    rack = group.engine.with_own('client { meta { rack = "r7" } }')["Nomad"]
    lesser, fleeting = (cluster.call("/v1/acl/token", "POST", body)["SecretID"] for body in (
        {"Type": "client", "Policies": ["none"]}, {"Type": "management", "ExpirationTTL": "1h"}))
    right = {**ca, **rack, "Datacenter": "shed", "VerifyHTTPSClient": "no"}

    def refuses(node, cause, token=cluster.token, role=None, **changes):
        node.settings = {"Nomad": {**right, **changes}, "Cluster": {"Role": role or cluster.role(node)}}
        node.wait(lambda: cause in (said := complaint(node, token) or "adopted") or print(said), f"said {cause!r}")
        assert not list(node.data.glob("muster")) + list(node.data.glob("*/muster.json"))

    refuses(client, "adopt a voter first")
    refuses(server, "this Nomad is a server, but Role= is worker", role="worker")
    refuses(server, "has client.meta.rack from", **group.engine.with_own("")["Nomad"])
    refuses(server, "would not trust a CA that muster makes", CAFile=None, CAKeyFile=None)
    refuses(server, "does not answer as Address=, Port=, Region=", Region="north")
    refuses(server, "needs a management token", None)
    refuses(server, "management token", lesser)
    refuses(server, "that never expires", fleeting)
    refuses(server, "runs with Datacenter=shed", Datacenter=None)
    refuses(server, "runs with VerifyHTTPSClient=no", VerifyHTTPSClient=None)
    refuses(server, "-cleanup-dead-servers=false")
    assert list(group.store.iterdir()) == []

    cluster.keep_dead_servers()
    adopt(server, cluster.token)
    refuses(client, "runs with Datacenter=shed", None, Datacenter=None)
    refuses(client, "runs with VerifyHTTPSClient=no", None, VerifyHTTPSClient=None)
    client.settings["Nomad"] = right
    adopt(client)
    for node in cluster.nodes:
        node.start()
    assert [(node.wait_ready().engine_pid(), cluster.processes[node].poll()) for node in cluster.nodes] == [
        (None, None)] * 2
    assert "muster did not start this Nomad" in server.muster("restart").stderr
    version = cluster.call("/v1/agent/self")["member"]["Tags"]["build"]
    server.wait(lambda: any(server.name in row and version in row
                            for row in server.muster("members").stdout.splitlines()), "told the old process's version")

    ids = [node.member_id() for node in cluster.nodes]
    switch_over(cluster, server)
    assert server.read("kept") == "yes" and [node.wait_ready().member_id() for node in cluster.nodes] == ids
    assert cluster.call("/v1/agent/self")["member"]["Name"] == f"infra-{server.name}.global"
    assert json.loads((server.data / "muster/nomad.json").read_text())["server"]["encrypt"] == GOSSIP_KEY
    assert GOSSIP_KEY not in "".join(path.read_text() for path in group.store.glob("secrets/workers/*.json"))


@pytest.mark.long
@pytest.mark.parametrize("secured", [True, False], ids=["secured", "bare"])
def test_three_servers_are_adopted_at_once_and_are_replaced_while_a_task_runs_on(group, by_hand, secured):
    cluster = by_hand(3, 1, acl=secured, tls=secured, gossip=secured, verify=True)
    a, b, c, client = cluster.nodes
    group.configure(**group.engine.with_own('client { meta { rack = "r7" } }'))
    group.configure(Nomad={"Datacenter": "shed", **(
        {"CAFile": cluster.ca.certificate, "CAKeyFile": cluster.ca.key} if secured else {"TLS": "off"})})
    cluster.keep_dead_servers()
    cluster.call("/v1/var/kept", "PUT", {"Items": {"value": "yes"}})

    # One agent comes too early.
    assert "muster adopt" in c.start().wait_failed()
    runs = [start_adoption(node, cluster.token) for node in (a, b, c)]
    said = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0] * 3, said
    adopt(client)
    job = Job(a, 1)
    healthy = job.wait_healthy(a)
    for node in (a.start(), b.start(), client.start(), c):
        node.wait_ready()
    assert {node.cluster_id() for node in cluster.nodes} == {group.roster()["cluster_id"]}
    assert [(process.poll(), node.engine_pid()) for node, process in cluster.processes.items()] == [(None, None)] * 4

    b.kill()
    cluster.stop(b)
    a.wait(lambda: a.muster("remove", b.name, "--yes").returncode == 0, "removed the dead server")
    d, = group.form(1)
    new_client = group.add_worker().start().wait_ready()
    for node in (a, c):
        switch_over(cluster, node)
    assert_one_cluster(group, [d, a, c])
    assert d.read("kept") == "yes"
    assert {each["Name"] for each in group.engine.call(d, "/v1/nodes")} == {f"infra-{client.name}", new_client.name}
    assert job.allocations(d) == healthy and all(map(job.is_running, healthy))

    switch_over(cluster, client)
    assert job.allocations(d) == healthy and all(map(job.is_running, healthy))
    assert group.engine.call(d, f"/v1/node/{client.member_id()}")["Name"] == f"infra-{client.name}"
    assert a.muster("leave", "--yes").returncode == 0
    assert_one_cluster(group, [d, c])


@pytest.mark.long
def test_another_clusters_server_a_server_that_is_a_client_too_and_a_lost_flag_are_refused(group, by_hand):
    group.configure(**group.engine.with_own('client { meta { rack = "r7" } }'))
    group.configure(Nomad={"Datacenter": "shed", "TLS": "off"})
    first, stranger = by_hand(1), by_hand(1)
    for cluster in (first, stranger):
        cluster.keep_dead_servers()
    adopt(first.nodes[0])
    node, = stranger.nodes
    assert "no server in common" in complaint(node)

    own = group.settings["Nomad"]["ConfigDirectory"] / "own.hcl"
    own.chmod(0o600)
    assert os.geteuid() != 0 or f"chown nomad {own}" in complaint(node)
    own.chmod(0o644)

    stranger.stop(node)
    assert "no Nomad is running" in complaint(node)
    stranger.start(node, "-node-class", "big")
    node.wait(lambda: "has node-class from its command line" in complaint(node), "missed the flag")
    stranger.stop(node)
    node.launcher = group.engine.client_launcher
    stranger.start(node, "-client")
    node.wait(lambda: "both a server and a client" in complaint(node), "saw both roles")


@pytest.mark.long
def test_without_a_store_the_first_servers_secrets_go_to_the_others(group, by_hand):
    cluster = by_hand(2, 1, acl=True, tls=True, gossip=True, verify=True)
    first, second = sorted(cluster.servers, key=lambda node: (node.data / "server/node-id").read_text())
    client, new = cluster.nodes[-1], group.add()
    group.configure(**group.engine.with_own('client { meta { rack = "r7" } }'))
    group.configure(Cluster={"Store": "none", "Peers": [node.address for node in (first, second, new)]},
                    Nomad={"Datacenter": "shed", "CAFile": cluster.ca.certificate, "CAKeyFile": cluster.ca.key})
    cluster.keep_dead_servers()
    assert f"begin with the server at {first.address}" in complaint(second, cluster.token)
    assert "muster secrets export --workers" in complaint(client)

    adopt(first, cluster.token)
    first.start().wait_ready()
    for node, options in ((second, ()), (client, ["--workers"]), (new, ())):
        assert secrets_import(node, export(first, *options)).returncode == 0
        if node is not new:
            adopt(node)
        node.start()
    assert {node.wait_ready().cluster_id() for node in group.nodes} == {first.cluster_id()}
    switch_over(cluster, second)
    assert set(new.members()) == {node.member_id() for node in (first, second, new)}
