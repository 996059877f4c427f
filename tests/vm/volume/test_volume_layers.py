"""RAID, LUKS and swap with the real mdadm and cryptsetup, and with udev assembling arrays as it does on Debian."""

import json
import random

import pytest

from lab.vm import MIB
from lab.vm.volumes import KEY, KEY_FILE, LayeredRig, fill, section
from lab.wait import until

SMALL = 48 * MIB


@pytest.fixture(scope="module")
def booted(make_module_lab):
    return LayeredRig(make_module_lab(packages=LayeredRig.PACKAGES).guest().start().wait_booted())


@pytest.fixture
def rig(booted):
    booted.reset()
    booted.let_udev_assemble()
    return booted


def members(rig, count, size=SMALL):
    disks = [rig.lab.disk(f"m{lun}", size, "scsi", lun) for lun in range(count)]
    return disks, " ".join(f"serial:{disk.serial}" for disk in disks)


def stack(rig):
    row, = json.loads(rig.guest.out("muster", "plan", "--json"))["steps"]
    return [(item["kind"], item["action"]) for item in row["stack"]]


def test_four_late_disks_become_one_encrypted_stripe_that_only_its_key_and_its_own_disks_open(rig):
    guest = rig.guest
    disks, names = members(rig, 4)
    volume = section("data", names, Raid=0, Encrypt=f"key-file:{KEY_FILE}", Label="scratch", Bind="sub:/srv/bound",
                     MkfsOptions="-m 0 -E stride=128")
    blank = [disk.checksum() for disk in disks]
    rig.up(volume)
    rig.attach(disks[2], disks[0], disks[3])
    rig.wait_for("data", "waiting", "waiting for disk serial:m1")
    guest.attach(disks[1])
    rig.wait_for("data", "waiting", "waiting for the key")
    assert [disk.checksum() for disk in disks] == blank

    guest.put(KEY_FILE, KEY, 0o600)
    rig.assert_ready()
    guest.put("/srv/data/marker", "precious " * 100)
    guest.run("sync")
    assert rig.size("/srv/data") > 3 * SMALL - 16 * MIB
    assert not any(b"precious" in disk.path.read_bytes() for disk in disks)
    assert stack(rig) == [(kind, "none") for kind in ["disk"] * 4 + ["raid", "luks", "filesystem", "mount", "bind"]]
    tree = guest.out("muster", "disks")
    assert tree.count("\n  └─ /dev/md") == 4 and tree.count("\n       └─ /dev/dm-") == 1, tree
    superblock = guest.out("dumpe2fs", "-h", "/dev/mapper/muster-data").split()
    assert all(words in " ".join(superblock) for words in ("name: scratch", "Reserved block count: 0", "stride: 128"))

    # It loses a disk, and a blank one takes that place.
    guest.detach(disks[1])
    rig.wait_for("data", "waiting", "3 of its 4 members")
    assert "/srv/data" not in rig.mounts()
    spare = rig.lab.disk("m1", SMALL, "scsi", 1)
    guest.attach(spare)
    rig.wait_for("data", "refused", "part of a stripe that")
    assert spare.checksum() == blank[1]
    guest.detach(spare)

    guest.put(KEY_FILE, KEY + "\n", 0o600)
    guest.attach(disks[1])
    rig.wait_for("data", "refused", "a final newline too")
    guest.put(KEY_FILE, KEY, 0o600)
    rig.up(volume)
    rig.assert_ready()
    assert rig.marker("/srv/data") == "precious " * 100 and rig.formats() == 1
    assert KEY not in rig.journal()


def test_one_foreign_disk_leaves_every_byte_of_every_disk_unchanged(rig):
    disks, names = members(rig, 4)
    fill(disks[2], "foreign")
    before = [disk.checksum() for disk in disks]
    rig.attach(*disks)
    rig.up(section("data", names, Raid=10, Encrypt="ephemeral"))
    rig.assert_failed("holds a file system of type ext4", "muster wipe")
    assert rig.guest.run("muster", "plan", "--strict", check=False).status == 1
    rig.guest.run("sync")
    assert [disk.checksum() for disk in disks] == before

    rig.guest.run("systemctl", "stop", "muster-hotplug.service")
    rig.guest.run("muster", "wipe", "--yes", "serial:m2")
    assert stack(rig)[4:] == [("raid", "format"), ("luks", "format"), ("filesystem", "format"), ("mount", "mount")]


def test_a_mirror_loses_and_regains_a_member_and_grows(rig):
    guest = rig.guest
    size = 96 * MIB  # Linux 6.1 can overrun the journal of a smaller ext4 that grows.
    disks, names = members(rig, 2, size)
    guest.put("/etc/credstore/disk-key", KEY, 0o600)
    rig.attach(*disks)
    rig.up(section("data", names, Raid=1, Encrypt="credential:disk-key"))
    rig.wait_for("data", "mounted")

    guest.detach(disks[1])
    rig.wait_for("data", "degraded", "1 of its 2 members")
    guest.put("/srv/data/marker", "written to one")
    guest.run("sync")
    guest.attach(disks[1])
    rig.wait_for("data", "mounted")

    guest.detach(disks[0])
    rig.wait_for("data", "degraded")
    disks[0] = rig.lab.disk("m0", size, "scsi", 0)
    guest.attach(disks[0])
    rig.wait_for("data", "mounted")
    for disk in disks:
        guest.resize(disk, 2 * size)
    until(lambda: rig.size("/srv/data") > 1.5 * size, "growth to pass through both layers")
    guest.run("sh", "-c", "echo 3 >/proc/sys/vm/drop_caches")
    assert rig.marker("/srv/data") == "written to one" and rig.formats() == 1


def test_ephemeral_swap_and_scratch_are_made_again_when_their_keys_have_gone(rig):
    guest = rig.guest
    ebs = rig.lab.disk("vol0123456789abcdef0", SMALL, "scsi", 1)
    ebs.path.write_bytes(random.Random(1).randbytes(SMALL))
    rig.attach(rig.lab.disk("swap", SMALL, "scsi"), ebs)
    rig.up("[Volume swap]\nDevice=serial:swap\nType=swap\nEncrypt=ephemeral\nOptions=pri=7\n",
           section("scratch", "aws:vol-0123456789abcdef0", Raid=0, Disks=1, Encrypt="ephemeral"))
    rig.assert_ready()
    guest.put("/srv/scratch/marker", "gone soon")
    assert "in use" in guest.run("muster", "wipe", "--yes", "/dev/mapper/muster-swap", check=False).stderr

    rig.take_down()
    guest.run("systemctl", "start", "muster-ready.target")
    rig.assert_ready()
    swap, = guest.read("/proc/swaps").splitlines()[1:]
    assert swap.split()[0].startswith("/dev/dm-") and swap.split()[-1] == "7"
    assert "/srv/scratch" in rig.mounts() and rig.marker("/srv/scratch") is None


@pytest.mark.long
def test_the_disks_move_to_another_vm_and_open_there(rig):
    disks, names = members(rig, 4)
    volume = section("data", names, Raid=0, Encrypt="credential:disk-key")
    rig.guest.put("/etc/credstore/disk-key", KEY, 0o600)
    rig.attach(*disks)
    rig.up(volume)
    rig.assert_ready()
    rig.guest.put("/srv/data/marker", "travelled")
    rig.reset()

    for lun, disk in enumerate(reversed(disks)):
        disk.bus, disk.lun = ("nvme", "scsi")[lun % 2], lun
    other = rig.lab.guest(disks=disks, credentials={"muster.conf": volume, "disk-key": KEY}).start()
    moved = LayeredRig(other.wait_booted())
    moved.assert_ready()
    assert moved.marker("/srv/data") == "travelled" and moved.formats() == 0
    other.shutdown()


@pytest.mark.long
def test_a_mirror_starts_without_a_member_but_never_from_the_older_one(rig):
    guest = rig.guest
    disks, names = members(rig, 2)
    rig.attach(*disks)
    rig.up(section("data", names, Raid=1))
    rig.wait_for("data", "mounted")
    rig.take_down()
    guest.detach(disks[1])
    guest.run("systemctl", "start", "--no-block", "muster-ready.target")
    rig.wait_for("data", "degraded")
    guest.put("/srv/data/marker", "newer")
    rig.take_down()

    guest.detach(disks[0])
    guest.attach(disks[1])
    guest.run("systemctl", "start", "--no-block", "muster-ready.target")
    rig.wait_for("data", "waiting", "has the newest data")
    guest.attach(disks[0])
    rig.wait_for("data", "mounted")
    assert rig.marker("/srv/data") == "newer" and rig.formats() == 1
