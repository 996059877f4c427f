"""docs/how-to/proxmox.md, followed step by step."""

import pytest

from lab.clouds.proxmox import Proxmox
from lab.manual import runbook
from lab.vm.console import Console
from lab.vm.etcd_guests import IMAGE_FILES, MOUNT_POINT, etcdctl, members, peer_urls
from lab.vm.inspection import serial_under

pytestmark = [pytest.mark.long, pytest.mark.crowd]

READY = r"^\S+: ready"


def test_a_cluster_forms_unattended_and_its_founder_is_replaced(make_lab):
    host = Proxmox(make_lab(IMAGE_FILES, slowdown=2))
    with runbook("proxmox", "Making the cluster", "how-to") as step:
        for number in range(2, 6):
            step(number, host)
        for guest in host.guests.values():
            step(6, Console(guest), shows=READY)
    founder, other, _ = guests = list(host.guests.values())
    assert set(members(other)) == peer_urls(guests) and serial_under(founder, MOUNT_POINT) == "data"
    etcdctl(founder, "put", "kept", "yes")

    with runbook("proxmox", "Replacing a voter", "how-to") as step:
        step(1, host)
        step(2, Console(other), NODE=founder.uuid)
        step(3, host)
        new = host.guests["111"]
        assert founder.uuid not in step(4, Console(new), shows=READY)
    assert set(members(new)) == peer_urls(guests)
    assert etcdctl(new, "get", "kept", "--print-value-only") == "yes"
