"""Disks come, go and change places while udev lags and repeats itself."""

import random

import pytest

from lab.vm import MIB
from lab.vm.volumes import Rig, fill, section
from lab.wait import until

LUNS = range(4)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 6))
def test_a_mount_point_shows_its_own_disk_or_nothing(make_lab, seed):
    """Three disks are named by serial and roam over the LUNs. Three more are named by LUN 3 alone."""
    chance = random.Random(seed)
    lab = make_lab()
    guest = lab.guest().start().wait_booted()
    rig = Rig(guest)
    named = [fill(lab.disk(name, 16 * MIB, "scsi"), name) for name in "abc"]
    nameless = [fill(lab.disk(name, 16 * MIB, "scsi"), name) for name in "xyz"]
    slot = guest.out("sh", "-c", "cd /sys/class/scsi_host/host0; realpath device").split("/")[4]
    rig.up(*(section(disk.serial, Required="no") for disk in named),
           section("lun", f"/dev/disk/by-path/pci-{slot}-scsi-0:0:0:3", Required="no"))
    rig.assert_ready()
    at, been_at_three = {}, set()

    def markers():
        lines = guest.run("grep", "--no-messages", ".", *(f"/srv/{name}/marker" for name in [*"abc", "lun"]),
                          check=False)
        found = dict(line.removeprefix("/srv/").split("/marker:") for line in lines.stdout.splitlines())
        for name, marker in found.items():
            assert marker in (been_at_three if name == "lun" else name), f"/srv/{name} shows disk {marker}"
        return found

    def settle():
        guest.run("udevadm", "control", "--start-exec-queue")
        expected = {"lun" if lun == 3 else disk.serial: disk.serial for lun, disk in at.items()}
        until(lambda: markers() == expected and {where for where in rig.mounts() if where.startswith("/srv/")}
              == {f"/srv/{name}" for name in expected}, f"exactly {expected}", timeout=180)
        been_at_three.intersection_update(expected.values())

    for move in range(1, 51):
        if chance.random() < 0.25:
            guest.run("udevadm", "control", chance.choice(["--stop-exec-queue", "--start-exec-queue"]))
        lun = chance.choice(LUNS)
        free = [disk for disk in (nameless if lun == 3 else named) if disk not in at.values()]
        swap = lun not in at or chance.random() < 0.5
        if lun in at:
            guest.detach(at.pop(lun))
        if swap and free:
            at[lun] = chance.choice(free)
            at[lun].lun = lun
            been_at_three.update([at[lun].serial] if lun == 3 else [])
            guest.attach(at[lun])
        if chance.random() < 0.25:
            guest.run("udevadm", "trigger", "--sysname-match=sd*",
                      "--action=" + chance.choice(["add", "change"]), check=False)
        markers()
        if move % 5 == 0:
            settle()

    assert rig.formats() == 0
    assert guest.unit("muster-hotplug.service", "NRestarts") == "0"
