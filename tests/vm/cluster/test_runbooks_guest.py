"""The runbooks' commands that need systemd, the journal or a disk, typed into one guest."""

import re

import pytest

from lab.manual import runbook
from lab.vm.console import Console
from lab.vm.etcd_guests import LONE_NODE, etcdctl

READY = r"^\S+: ready"


@pytest.mark.long
def test_a_refused_disk_a_restart_of_muster_and_a_roll_back(make_lab):
    config = LONE_NODE.replace("Name=prod", "Name=prod\nStore=file:///srv")
    lab = make_lab({"/etc/muster/muster.conf": config})
    disk = lab.disk("data")
    with disk.path.open("r+b") as image:
        image.write(b"left by an earlier tenant\n" * 1000)
    guest = lab.guest(disks=[disk]).start()
    console = Console(guest)

    with runbook("stuck-boot", "Find the cause") as step:
        step(1, console, status=1, shows="^volumes +failed")
        step(2, console, shows="file:///usr/share/doc/muster/runbooks/stuck-boot.md#a-volume-is-not-mounted")
        step(5, console)
        with runbook("stuck-boot", "A volume is not mounted") as volume_step:
            volume_step(1, console, shows="serial:data")
            volume_step(2, console, DEVICE="serial:data")
        step(4, console, shows=READY)

    engine = guest.unit("muster-etcd.service", "InvocationID")
    with runbook("upgrade", "Upgrade muster") as step:
        step(1, console, shows=READY)
    assert guest.unit("muster-etcd.service", "InvocationID") == engine

    etcdctl(guest, "put", "value", "right")
    good = guest.insist("muster", "snapshot").strip()
    etcdctl(guest, "put", "value", "wrong")
    with runbook("everything-lost", "The data is wrong") as step:
        step(1, console, shows=re.escape(good))
        step(2, console)
        step(3, console, SNAPSHOT=good)
        step(4, console, shows=READY)
    assert etcdctl(guest, "get", "value", "--print-value-only").strip() == "right"
