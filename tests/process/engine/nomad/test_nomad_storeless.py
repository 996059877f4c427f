"""Nomad with Store=none."""

import json
import time

import pytest

from lab.engines.pki import expiry
from lab.local.storeless import credential, export, rebuild, run_secrets, says, switch_off, without_store


@pytest.fixture
def engine():
    return "nomad"


def assert_one_nomad(nodes):
    ids = {node.wait_ready().member_id(): node.address for node in nodes}
    listed = nodes[0].group.engine.settled_members(nodes[0])
    assert {id: member.address for id, member in listed.items()} == ids
    assert len({node.cluster_id() for node in nodes}) == 1


def form(group, count):
    nodes = without_store(group, count, founder=0)
    secrets = run_secrets(nodes[0], "new").stdout
    group.environment = credential(nodes[0], secrets)
    for node in nodes:
        node.start()
    return nodes, secrets


def add_client(group, secrets):
    client = group.add_worker()
    return client.start(credential(client, run_secrets(client, "for-workers", secrets).stdout))


def test_servers_and_a_client_form_unattended_from_secrets_that_were_made_ahead(group):
    servers, secrets = form(group, 2)
    client = add_client(group, secrets)
    assert_one_nomad(servers)
    assert client.wait_ready().cluster_id() == servers[0].cluster_id()
    assert [each["Name"] for each in group.engine.call(servers[1], "/v1/nodes")] == [client.name]

    of_voters = json.loads(secrets)["voters"]
    assert group.engine.token(servers[1]) == of_voters["acl_token"]
    given = (client.directory / "muster.secrets").read_text()
    assert not [name for name in ("acl_token", "gossip_secret", "ca_key") if json.dumps(of_voters[name]) in given]
    assert expiry(client.data / "muster/member.crt") > time.time() + 50 * 365 * 86400
    assert list(group.store.iterdir()) == []


@pytest.mark.long
def test_a_rebuilt_founder_joins_a_server_leaves_and_a_survivor_is_restored(group):
    nodes, secrets = form(group, 3)
    founder, b, c = nodes
    client = add_client(group, secrets)
    assert_one_nomad(nodes)
    b.write("kept", "yes")
    first, old = b.cluster_id(), founder.member_id()
    client.wait_ready()

    for node in nodes:
        switch_off(node)
    says(rebuild(founder).start(), f"{b.address}:4648 has not said that it knows of none")
    for node in (b, c):
        node.start().wait(lambda: node.status()["cluster"], "looked at its data")

    # After a restart, no server knows the name of one that is down.
    says(founder, f"muster remove {old}")
    b.wait(lambda: b.muster("remove", old, "--yes").returncode == 0, "removed the old server")
    assert_one_nomad(nodes)
    assert (founder.cluster_id(), founder.read("kept")) == (first, "yes")
    assert json.loads(export(founder))["voters"] == json.loads(secrets)["voters"]

    old = c.member_id()
    assert_one_nomad([founder, b, rebuild(c).start()])
    assert c.member_id() != old
    assert c.muster("leave", "--yes").returncode == 0
    assert_one_nomad([founder, b])
    client.wait_ready()

    for node in (founder, c):
        rebuild(node)
    restored = b.muster("restore", "--yes")
    assert restored.returncode == 0, restored.stderr
    b.wait(lambda: b.cluster_id() not in (None, first), "was restored")
    assert_one_nomad([b, founder.start()])
    assert founder.read("kept") == "yes"
