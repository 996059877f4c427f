"""The runbook for adopting, followed on clusters that were built by hand."""

import contextlib

import pytest

from lab.drivers import AGENT
from lab.engines import etcd_by_hand, nomad_by_hand
from lab.local.operated import OperatedGroup
from lab.manual import runbook


@pytest.fixture
def group(tmp_path, cloud, engine):
    with OperatedGroup(tmp_path, cloud, AGENT, engine=engine) as group:
        group.configure(Cluster={"Found": "never"}, Signal=None)
        yield group


@pytest.fixture
def stack(group):
    with contextlib.ExitStack() as stack:
        yield stack


def adopt_the_members(cluster):
    with runbook("adopt", "Adopt the members") as step:
        for node in cluster.nodes:
            node.write_config()
            step(2, node)
        for node in cluster.nodes:
            step(3, node, shows=r"^\w+: ready")
        step(5, cluster.nodes[0], shows=rf"(.* voter +\w+ +up +member .*\n){{{len(cluster.nodes)}}}")
    assert all((process.poll(), node.engine_pid()) == (None, None) for node, process in cluster.processes.items())


def test_etcd(group, stack):
    cluster = etcd_by_hand.HandBuilt(group, stack, 3, tls=True)
    group.configure(Etcd={"CAFile": cluster.ca.certificate, "CAKeyFile": cluster.ca.key})
    adopt_the_members(cluster)
    assert cluster.nodes[-1].read("kept") == "yes"


@pytest.mark.long
@pytest.mark.parametrize("engine", ["nomad"])
def test_nomad(group, stack):
    cluster = nomad_by_hand.HandBuilt(group, stack, 1, acl=True)
    server, = cluster.nodes
    group.configure(**group.engine.with_own('client { meta { rack = "r7" } }'))
    group.configure(Cluster={"Size": 1}, Nomad={"Datacenter": "shed", "TLS": "off"})
    server.write_config()

    operator = {"NOMAD_ADDR": f"http://{server.address}:4646", "NOMAD_TOKEN": cluster.token}
    with runbook("adopt", "Nomad") as step:
        step(3, server, **operator)
        step(4, server, **operator)
    secrets = "".join(path.read_text() for path in group.store.glob("secrets/voters/*.json"))
    assert "acl_token" in secrets and cluster.token not in secrets
    adopt_the_members(cluster)
