"""Attach=yes against the stand-in's Hetzner, turn by turn."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.clouds import faults
from lab.clouds.hetzner import Hetzner
from lab.drivers import Driver
from lab.local import render

POOL, LABELS = "hetzner:tag:pool=etcd", {"pool": "etcd"}


@pytest.fixture
def cloud():
    with Hetzner() as cloud:
        yield cloud


@pytest.fixture
def machine(cloud, tmp_path):
    """Gives a server, whose turn() makes one turn."""
    with contextlib.ExitStack() as stack:
        def add(device=POOL, **fields):
            server = cloud.add_instance(**fields)
            config = render({"Node": {"Platform": "hetzner"},
                             "Volume data": {"Device": device, "Where": "/srv/data", "Attach": "yes"}})
            (tmp_path / server.id).mkdir()
            directories = dict.fromkeys(("RUNTIME_DIRECTORY", "STATE_DIRECTORY"), str(tmp_path / server.id))
            driver = stack.enter_context(Driver("attach", config + cloud.endpoints(server), environment=directories))
            server.turn = lambda seconds=1: driver.call(volume="data", seconds=seconds)
            return server

        yield add


def settle(server):
    return next(reply for reply in (server.turn() for _ in range(200)) if reply.action == "keep")


def changes(cloud):
    return [request.path for request in cloud.requests if request.method != "GET"]


def test_an_attachment_is_asked_for_once_and_followed_through_faults(cloud, machine):
    volume, cloud.attach_polls = cloud.add_volume(), 40
    server = machine(f"hetzner:{volume.id}")
    cloud.inject(faults.reply(503), path="^/v1/actions/", times=3)
    settle(server)
    assert volume.holder is server and changes(cloud) == [f"/v1/volumes/{volume.id}/actions/attach"]


def test_servers_that_race_for_a_pool_get_one_volume_each(cloud, machine):
    cloud.page_size, cloud.attach_polls = 3, 1
    volumes = [cloud.add_volume(labels=LABELS) for _ in range(4)]
    servers = [machine() for _ in volumes]
    with ThreadPoolExecutor(len(servers)) as pool:
        for _ in range(100):
            replies = list(pool.map(lambda server: server.turn(), servers))
            if {reply.action for reply in replies} == {"keep"}:
                break
    assert {server.id: reply.chosen for server, reply in zip(servers, replies)} == {
        each.holder.id: f"hetzner:{each.id}" for each in volumes}


def test_a_volume_that_was_lost_to_a_rival_is_reported_and_another_taken(cloud, machine):
    lost, rival, server = cloud.add_volume(labels=LABELS), cloud.add_instance(), machine()
    cloud.inject(faults.after(lambda _: setattr(lost, "holder", rival)), path="/attach$")
    assert server.turn().action == "attach"
    assert "could not attach the volume: action_failed" in server.turn().reason
    spare = cloud.add_volume(labels=LABELS)
    assert settle(server).chosen == f"hetzner:{spare.id}"


def test_a_volume_is_never_taken_from_a_server_that_exists(cloud, machine):
    holder, server = cloud.add_instance(state="stopped"), machine()
    volume = cloud.add_volume(labels=LABELS, holder=holder)
    for _ in range(3):
        assert f"attached to {holder.id}" in server.turn(3600).reason
    assert changes(cloud) == []
    cloud.delete(holder)
    settle(server)
    assert volume.holder is server


def test_a_server_keeps_its_volume_when_the_label_goes(cloud, machine):
    volume, server = cloud.add_volume(labels=LABELS), machine()
    settle(server)
    volume.labels = {}
    cloud.add_volume(labels=LABELS)
    assert settle(server).chosen == f"hetzner:{volume.id}" and len(changes(cloud)) == 1


@pytest.mark.parametrize("volume, server, action, cause", [
    ({"location": "hel1"}, {}, "refuse", "is in zone hel1"),
    ({"status": "creating"}, {}, "wait", "not available yet"),
    ({}, {"read_only": True}, "refuse", "token_readonly"),
    ({}, {"role": None}, "refuse", "no Hetzner API token"),
])
def test_what_stands_in_the_way_is_named(cloud, machine, volume, server, action, cause):
    volume = cloud.add_volume(**volume)
    reply = machine(f"hetzner:{volume.id}", **server).turn()
    assert reply.action == action and cause in reply.reason and volume.holder is None
