"""The turn under systemd: the manual's own unit for unattended reboots, and restarts of real engines."""

import re

import pytest

from lab.clouds.aws.guests import Aws
from lab.vm import each, etcd_guests, image, swarm_guests
from lab.vm.etcd_guests import etcdctl, members
from lab.wait import until

pytestmark = pytest.mark.long

UNIT = "reboot-in-turn.service"


def unit_from_the_manual():
    manual = (image.CHECKOUT / "docs/runbooks/reboot.md").read_text()
    path, text = re.search(rf"# (\S+/{UNIT})\n(.*?)```", manual, re.S).groups()
    return {path: text}


def boot(aws, user_data, count):
    guests = [aws.guest(user_data, disks=[aws.lab.disk("data")]).start() for _ in range(count)]
    assert [aws.wait_for_signal(guest).status for guest in guests] == ["success"] * count
    return guests


@pytest.mark.crowd
def test_three_voters_that_reboot_at_the_same_moment_go_one_after_another(make_lab):
    aws = Aws(make_lab({**etcd_guests.IMAGE_FILES, **unit_from_the_manual()}, slowdown=2))
    guests = boot(aws, etcd_guests.USER_DATA, 3)
    before = members(guests[0])
    each(guests, lambda guest: guest.put("/run/reboot-required", ""))
    for guest in guests:
        guest.spawn("systemctl", "start", "--no-block", UNIT)

    waiting = list(guests)
    while waiting:
        off, = until(lambda: [guest for guest in guests if not guest.running], "a guest to reboot")
        waiting.remove(off)
        off.wait_off()
        others = [guest for guest in guests if guest is not off]
        etcdctl(others[0], "put", f"without/{off.name}", "yes")
        assert all(guest.running for guest in others)
        off.start()

    off.wait_active("muster-ready.target")
    until(lambda: b'"turn"' not in aws.bucket.objects["prod/roster.json"], "the last to give the turn back")
    assert members(off) == before
    assert len(etcdctl(off, "get", "--prefix", "without/", "--keys-only").split()) == 3

    off.put("/etc/muster/muster.conf.d/20-quota.conf", "[Etcd]\nOption=quota-backend-bytes=123456789\n")
    assert "[Etcd] has changed" in off.out("muster", "status")
    agent = off.unit("muster-cluster.service", "InvocationID")
    off.run("muster", "restart")
    assert "123456789" in off.read(f"/proc/{off.unit('muster-etcd.service', 'MainPID')}/cmdline")
    assert off.unit("muster-cluster.service", "InvocationID") == agent


def test_dockerd_is_restarted_with_the_units_that_require_it(make_lab):
    dependent = {"/etc/systemd/system/app.service": "[Unit]\nRequires=docker.service\n[Service]\nExecStart=sleep 1d\n"}
    aws = Aws(make_lab({**swarm_guests.IMAGE["files"], **dependent}, swarm_guests.IMAGE["enable"]))
    guest, = boot(aws, swarm_guests.USER_DATA.replace("Size=3", "Size=1"), 1)
    guest.run("systemctl", "start", "app.service")
    node, daemon = swarm_guests.node_id(guest), guest.unit("docker.service", "InvocationID")

    guest.run("muster", "restart", "--all")
    assert guest.unit("docker.service", "InvocationID") != daemon and swarm_guests.node_id(guest) == node
    guest.wait_active("app.service")

    # muster leaves a dockerd alone that was stopped on purpose, and its plan says so.
    guest.run("systemctl", "stop", "docker.socket", "docker.service")
    swarm_guests.wait_says(guest, "has stopped; start it again")
    assert re.search(r"^cluster +prod +wait .*start it again", guest.out("muster", "plan"), re.M)
