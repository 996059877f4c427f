"""Installing, upgrading and removing the package on a running machine."""

import re

import pytest

from lab.vm import image
from lab.vm.etcd_guests import IMAGE_FILES, LONE_NODE, MOUNT_POINT, etcdctl, members
from lab.vm.inspection import has_started, invocations, serial_under, wait_settled

ENGINES = ("muster-etcd.service", "docker.service", "var-lib-etcd.mount")
AGENT_UNITS = ("muster-config.service", "muster-volumes.service", "muster-cluster.service")


def next_version(directory):
    image.call("dpkg-deb", "--raw-extract", image.package(), directory / "tree")
    control = directory / "tree/DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+next", control.read_text()))
    image.call("dpkg-deb", "--root-owner-group", "--build", directory / "tree", directory / "next.deb")
    return (directory / "next.deb").read_bytes()


def engines_and_membership(guest):
    """An invocation's id outlives its unit's end, so the state and the process count too."""
    running = guest.out("systemctl", "show", "--property=ActiveState,MainPID,InvocationID", *ENGINES)
    assert running.count("ActiveState=active") == len(ENGINES), running
    roster = guest.out("find", "/var/lib/muster/store", "-name", "roster.json")
    return running, members(guest), guest.read(roster)


@pytest.mark.long
def test_no_change_to_the_package_restarts_an_engine_or_changes_the_membership(make_lab, tmp_path):
    packages = {"/root/this.deb": image.package().read_bytes(), "/root/next.deb": next_version(tmp_path)}
    lab = make_lab({**IMAGE_FILES, **packages, "/etc/muster/muster.conf": LONE_NODE}, install=False, slowdown=2)
    guest = lab.guest(disks=[lab.disk("data")]).start()
    guest.wait_booted()

    guest.run("dpkg", "--install", "/root/this.deb")
    assert guest.out("systemctl", "is-enabled", "muster-ready.target") == "enabled"
    assert not any(has_started(guest, unit) for unit in AGENT_UNITS)

    guest.run("muster", "up")
    wait_settled(guest)
    guest.run("systemctl", "start", "docker.service")
    etcdctl(guest, "put", "kept", "yes")
    before, agent = engines_and_membership(guest), invocations(guest, *AGENT_UNITS)
    assert "Subject: This node founded the cluster" in guest.journal("--catalog")

    guest.run("dpkg", "--install", "/root/next.deb")
    assert guest.out("dpkg-query", "--show", "muster").endswith("+next")
    assert (engines_and_membership(guest), invocations(guest, *AGENT_UNITS)) == (before, agent)

    guest.run("systemctl", "restart", "muster-cluster.service")
    wait_settled(guest)
    assert engines_and_membership(guest) == before

    for removal in ("--remove", "--purge"):
        guest.run("dpkg", removal, "muster")
        assert not guest.succeeds("pgrep", "--exact", "muster")
        assert engines_and_membership(guest) == before

    guest.run("dpkg", "--install", "/root/this.deb")
    assert engines_and_membership(guest) == before
    guest.reboot()
    wait_settled(guest)
    assert members(guest) == before[1] and serial_under(guest, MOUNT_POINT) == "data"
    assert etcdctl(guest, "get", "kept", "--print-value-only") == "yes"
