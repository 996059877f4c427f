"""Real dockerd keeps the contract that the stand-in is held to, on machines where muster is unconfigured."""

import pytest

from lab.vm import swarm_guests
from lab.engines.dockerd.contract import CLAUSES
from lab.vm import each


class Dockerd:
    def __init__(self, guest):
        self.guest, self.address = guest, guest.address

    def call(self, method, path, body=None):
        return swarm_guests.call(self.guest, method, path, body)

    def read(self, path):
        return self.guest.read(f"/var/lib/docker/swarm/{path}")

    def exists(self, path):
        return self.guest.succeeds("test", "-e", f"/var/lib/docker/swarm/{path}")

    def stop(self):
        self.guest.run("systemctl", "stop", "docker.socket", "docker.service")

    def start(self):
        self.guest.run("systemctl", "start", "docker.service")


@pytest.fixture(scope="module")
def pair(with_docker, make_module_lab):
    lab = make_module_lab(**with_docker({"enable": ["docker.service"]}))
    guests = [lab.guest().start() for _ in range(2)]
    each(guests, lambda guest: guest.wait_active("docker.service"))
    yield [Dockerd(guest) for guest in guests]
    each(guests, lambda guest: guest.power_cut())


@pytest.mark.parametrize("clause", CLAUSES, ids=lambda clause: clause.__name__)
def test_dockerd(pair, clause):
    clause(*pair)


def test_the_version_is_the_one_asked_for(pair, request):
    major = int(pair[0].call("GET", "/version")[1]["Version"].split(".")[0])
    assert (major >= 28) == ("newer-docker" in request.node.name)


def test_an_unconfigured_muster_has_left_docker_alone(pair):
    for guest in (daemon.guest for daemon in pair):
        assert not guest.succeeds("test", "-e", "/etc/docker/daemon.json")
        assert not guest.succeeds("test", "-e", "/var/lib/docker/muster")
        assert guest.journal("--unit=docker.service", "_COMM=muster") == ""
        assert guest.failed_units() == []
