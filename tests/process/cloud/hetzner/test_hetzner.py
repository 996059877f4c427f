"""Hetzner's metadata and servers, against the stand-in."""

import base64
import gzip
import json

import hcloud
import pytest

from lab.clouds import faults
from lab.clouds.hetzner import Hetzner
from lab.clouds.hetzner.deployment import HetznerVoters
from lab.clouds.seed import make_seed
from lab.drivers import FleetDriver
from lab.local.aws import aws_nodes, webhook
from lab.local.checks import assert_one_cluster


@pytest.fixture
def cloud():
    with Hetzner() as cloud:
        yield cloud


def fleet_of(cloud, server, more=""):
    return FleetDriver(more + cloud.endpoints(server), platform="hetzner")


def identity(node):
    node.start().wait(lambda: node.step("config")["state"] == "done", "was configured")
    record = json.loads((node.runtime / "node.json").read_text())
    return [record[key] for key in ("id", "platform_address", "region", "account")]


def test_a_server_is_known_by_its_id_and_its_first_private_network(cloud, tmp_path):
    with aws_nodes(tmp_path, cloud) as add_node:
        packed = base64.b64encode(gzip.compress(f"#muster\n{webhook(cloud)}".encode()))
        node = add_node(packed, networks={7: "10.0.0.2", 5: "192.168.0.2"})
        assert identity(node) == [node.vm.id, "10.0.0.2", "eu-central", "network-7"]
        node.wait_signal_step()
        assert {(each.node, each.status) for each in cloud.signals} == {(node.vm.id, "success")}
        assert cloud.requests_to("api") == []


def test_a_private_network_that_comes_late_is_waited_for(cloud, tmp_path):
    with aws_nodes(tmp_path, cloud) as add_node:
        node = add_node(networks={})
        cloud.inject(faults.before(lambda _: node.vm.networks.update({7: "10.0.0.2"})), path="private-net", skip=2)
        assert identity(node) == [node.vm.id, "10.0.0.2", "eu-central", "network-7"]


def test_a_server_without_a_private_network_or_user_data_goes_on(cloud, tmp_path):
    with aws_nodes(tmp_path, cloud) as add_node:
        node = add_node(image_config="[Node]\nTimeout=12s\n", networks={})
        assert identity(node) == [node.vm.id, None, "eu-central", None]


def test_the_platform_cannot_be_chosen_in_user_data(cloud, tmp_path):
    with aws_nodes(tmp_path, cloud) as add_node:
        seed = make_seed(tmp_path / "seed", {"user-data": "#muster\n[Node]\nPlatform=hetzner\n"})
        node = add_node(image_config=f"[Node]\nPlatform=none\nId=a\n[Endpoints]\nDrive={seed}\n")
        assert "set it in a file under /etc/muster" in node.start().wait_failed("config")


def test_each_state_of_a_server(cloud):
    states = {"running": "running", "initializing": "running", "migrating": "running", "rebuilding": "running",
              "unknown": "running", "off": "stopped", "deleting": "ending", "terminated": "absent"}
    servers = {cloud.add_instance(state=state).id: meaning for state, meaning in states.items()}
    strangers = dict.fromkeys(["6f1c2d3e-4a5b-4c6d-8e7f-0123456789ab", "007", "1/../2", ""], "unknown")
    with fleet_of(cloud, cloud.add_instance()) as fleet:
        assert fleet.look_up(*servers, *strangers).states == {**servers, **strangers}


def test_a_token_of_another_project_proves_nothing(cloud):
    own, other = cloud.add_instance(), cloud.add_instance()
    own.token_file.write_text(cloud.add_token("another project"))
    with fleet_of(cloud, own) as fleet:
        for reply in (fleet.look_up(other.id), fleet.discover("tag:a=b"), fleet.discover("group")):
            assert reply.outcome == "unknown" and "of another project" in reply.error


@pytest.mark.parametrize("fault", [faults.reply(404, "<html>Not Found"), faults.reply(200, '{"server": {"id": 1}}'),
                                   faults.reply(503, '{"error": {"code": "not_found"}}')])
def test_only_hetzners_own_word_makes_a_server_absent(cloud, fault):
    own, other = cloud.add_instance(), cloud.add_instance()
    cloud.inject(fault, path=f"/servers/{other.id}")
    with fleet_of(cloud, own) as fleet:
        assert fleet.look_up(other.id).outcome == "unknown"


def test_labelled_peers_are_given_by_their_address_in_this_nodes_network(cloud):
    cloud.page_size, labels = 2, {"example.com/cluster": "prod"}
    own = cloud.add_instance(networks={1: "10.0.0.1", 2: "127.0.2.1"}, tags=labels)
    peer = cloud.add_instance(networks={2: "127.0.2.2", 1: "10.0.0.2"}, tags=labels, zone="hel1")
    apart = cloud.add_instance(networks={3: "10.0.0.3"}, tags=labels)
    cloud.add_instance(tags=labels, zone="ash")
    cloud.add_instance(tags={"example.com/cluster": "test"})
    for setting, prefix in (("", "10.0.0"), ("Address=127.0.2.1\n", "127.0.2")):
        with fleet_of(cloud, own, setting) as fleet:
            assert fleet.discover("tag:example.com/cluster=prod").addresses == {
                own.id: f"{prefix}.1", peer.id: f"{prefix}.2", apart.id: ""}


def test_a_listing_that_shifts_between_its_pages_is_not_believed(cloud):
    cloud.page_size = 2
    first, *others = [cloud.add_instance(tags={"a": "b"}) for _ in range(4)]
    cloud.inject(faults.after(lambda _: cloud.delete(first)), path="/servers$")
    with fleet_of(cloud, others[0]) as fleet:
        assert "changed while it was read" in fleet.discover("tag:a=b").error
        assert set(fleet.discover("tag:a=b").states) == {each.id for each in others}


@pytest.mark.parametrize("label", ["a!=b", "a=b,c", "a==b", "a in (b)"])
def test_a_label_is_never_taken_for_an_expression(cloud, label):
    with fleet_of(cloud, cloud.add_instance()) as fleet:
        assert fleet.discover(f"tag:{label}").outcome == "refused"
    assert not any("label_selector" in request.query for request in cloud.requests)


def test_it_leaves_half_of_the_projects_requests_to_others(cloud):
    own, cloud.allowance = cloud.add_instance(), 1800 + 21
    with fleet_of(cloud, own) as fleet:
        assert fleet.look_up(*map(str, range(1, 100))).outcome == "ok" and cloud.allowance == 1800
        assert fleet.look_up(*map(str, range(1, 100))).outcome == "ok"
        assert "short of API requests" in fleet.look_up("1").error and cloud.allowance == 1800 - 21


@pytest.mark.parametrize("text, cause", [
    ("\ufeff {token} \r\n", None), (None, "no Hetzner API token"), ("", "and nothing else"),
    ("HCLOUD_TOKEN={token}\n", "and nothing else"), ("{token}\nX-Other: a\n", "and nothing else"),
    ("{token}x", "HTTP 401 unauthorized"),
])
def test_the_token_file_as_people_write_it(cloud, text, cause):
    own = cloud.add_instance(role=None)
    if text is not None:
        own.token_file.write_text(text.format(token=own.token))
    with fleet_of(cloud, own) as fleet:
        reply = fleet.look_up(own.id)
    assert reply.outcome == ("refused" if cause else "ok")
    assert (cause or "") in reply.error and own.token not in reply.error


def test_a_new_token_is_taken_up_without_a_restart(cloud):
    own = cloud.add_instance()
    with fleet_of(cloud, own) as fleet:
        assert fleet.look_up(own.id).outcome == "ok"
        del cloud.tokens[own.token]
        own.token_file.write_text(cloud.add_token())
        assert fleet.look_up(own.id).outcome == "ok"


def test_a_new_server_with_a_deleted_voters_volume_takes_its_place_and_shows_no_token(cloud, tmp_path):
    with HetznerVoters(tmp_path, cloud) as voters:
        old, *survivors = voters.form(3, **voters.engine.eager)
        member = old.member_id()
        voters.destroy(old)
        voters.address = lambda _: old.address
        new = voters.launch(disk=False, **voters.engine.eager)
        old.data.rename(new.data)
        voters.succeed(new)
        assert_one_cluster(voters, [*survivors, new])
        assert (new.member_id() == member) == (new.set_aside() == [])

        shown = "".join(node.public_text() + node.muster("report").stdout for node in (survivors[0], new))
        assert cloud.requests_to("api") and not any(token in shown for token in cloud.tokens)


def test_hetzners_own_client_agrees_with_the_stand_in(cloud):
    cloud.page_size, cloud.attach_polls = 2, 1
    own, *others = [cloud.add_instance(f"10.0.0.{n}", tags={"a": "b"}, group=9) for n in range(2, 5)]
    free = cloud.add_volume(labels={"pool": "etcd"})
    client = hcloud.Client(own.token, api_endpoint=f"{cloud.url}/v1", poll_interval=0.01)

    server = client.servers.get_by_id(int(own.id))
    assert (server.status, server.private_net[0].ip, server.private_net[0].network.id) == ("running", "10.0.0.2", 4711)
    everyone = [int(each.id) for each in (own, *others)]
    assert [each.id for each in client.servers.get_all(label_selector="a=b")] == everyone
    assert server.placement_group.servers == everyone

    [volume] = client.volumes.get_all(label_selector="pool=etcd")
    assert (volume.id, volume.server, volume.location.name, volume.status) == (free.id, None, "fsn1", "available")
    volume.attach(server, automount=False).wait_until_finished()
    assert client.volumes.get_by_id(free.id).server.id == server.id
    assert [each.id for each in client.servers.get_by_id(server.id).volumes] == [free.id]

    cloud.delete(others[0])
    with pytest.raises(hcloud.APIException) as refusal:
        client.servers.get_by_id(int(others[0].id))
    assert refusal.value.code == "not_found"
