"""Power cuts during mkfs, reboots and shutdown."""

import collections
import os
import random

import pytest

from lab.vm import MIB
from lab.vm.volumes import CONFIG, Rig, fill, plan, section, tool
from lab.wait import until
from lab.vm.writelog import RecordedDisk, power_cuts

SIZES = {"ext4": 160 * MIB, "xfs": 320 * MIB}
SAMPLES = 3

# Mode= and Owner= add a stage between mkfs and the commit.
SETTINGS = {"Owner": "77:88", "Mode": "0750"}


def assert_sound(kind, path):
    tool(*{"ext4": ["e2fsck", "-fn"], "xfs": ["xfs_repair", "-n"]}[kind], path)


def assert_empty_and_sound(rig, volumes):
    """volumes: {name: (type, disk)}"""
    for name in volumes:
        assert rig.guest.out("find", f"/srv/{name}", "!", "-name", "lost+found", "-printf",
                             "%P%U:%G %m") == "77:88 750"
    rig.guest.run("systemctl", "stop", "muster-hotplug.service", *(f"srv-{name}.mount" for name in volumes))
    for kind, disk in volumes.values():
        assert_sound(kind, disk.path)


@pytest.fixture(scope="module")
def booted(make_module_lab):
    assert "MUSTER" in os.environ, "scripts/test builds the program that judges the images, and sets MUSTER"
    return Rig(make_module_lab().guest().start().wait_booted())


def first_mount_epoch(kind, epochs):
    """The commit takes the label off the first superblock. Whatever follows it is the kernel's writing."""
    at = {"ext4": 1024 + 0x78, "xfs": 108}[kind]
    labels = [(number, write.data[at - write.offset:].startswith(b"muster-new"))
              for number, epoch in enumerate(epochs) for write in epoch
              if write.offset <= at < write.offset + len(write.data)]
    last_labelled = max(index for index, (_, labelled) in enumerate(labels) if labelled)
    return labels[last_labelled + 1][0] + 1


@pytest.mark.parametrize("start", ["blank", pytest.param("unfinished", marks=pytest.mark.long)])
@pytest.mark.parametrize("kind", SIZES)
def test_a_cut_at_any_write_leaves_a_disk_to_format_or_a_sound_one(booted, kind, start, tmp_path):
    rig, chance = booted, random.Random(1)
    rig.reset()
    disk = RecordedDisk(rig.lab.disk("", SIZES[kind]).path, "data", "virtio")
    with open(disk.path, "r+b") as file:
        for _ in range(SIZES[kind] // MIB if start == "unfinished" else 0):
            file.write(chance.randbytes(MIB))
    if start == "unfinished":
        tool(f"mkfs.{kind}", "-L", "muster-new", *{"ext4": ["-E", "nodiscard"], "xfs": ["-K"]}[kind],
             disk.path)
    image = rig.lab.disk("replay").path
    tool("cp", "--sparse=always", disk.path, image)

    rig.attach(disk)
    rig.up(section("data", Type=kind, **SETTINGS))
    rig.assert_ready()
    rig.guest.put("/srv/data/marker", "precious")
    rig.guest.run("sync", "--file-system", "/srv/data")
    rig.reset()
    epochs = disk.epochs()
    mounted_from = first_mount_epoch(kind, epochs)
    assert 2 < mounted_from < len(epochs)

    actions, samples = collections.Counter(), []
    for epoch in power_cuts(image, epochs, chance, reorderings=12):
        row = plan(tmp_path, image, Type=kind)
        actions[row["action"]] += 1
        if epoch >= mounted_from:
            # The kernel's own superblock writes span two sectors for ext4, and a torn one needs e2fsck.
            torn = kind == "ext4" and row["action"] == "refuse" and "bad superblock checksum" in row["reason"]
            assert row["action"] == "mount" or torn, f"after the first mount, in epoch {epoch}: {row}"
        elif row["action"] == "mount":
            assert_sound(kind, image)
        else:
            assert row["action"] == "format", f"in epoch {epoch}: {row}"
            if chance.randrange(actions["format"]) < SAMPLES:
                if len(samples) < SAMPLES:
                    samples.append(rig.lab.disk(f"cut{len(samples)}", bus="scsi", lun=len(samples)))
                    target = samples[-1]
                else:
                    target = chance.choice(samples)
                tool("cp", "--sparse=always", image, target.path)
    print("states by action:", dict(actions))
    assert actions["format"] > 20 and actions["mount"] > 5

    # Nothing on this machine remembers those disks, so it stands for any other.
    rig.attach(*samples)
    rig.up(*(section(sample.serial, Type=kind, **SETTINGS) for sample in samples))
    rig.assert_ready()
    assert_empty_and_sound(rig, {sample.serial: (kind, sample) for sample in samples})


def is_labelled(disk):
    with open(disk.path, "rb") as file:
        return b"muster-new" in file.read(2048)


CONSUMER = """[Service]
ExecStart=sh -c 'cat /srv/data/marker >>/root/seen; exec sleep inf'
ExecStop=sh -c 'sleep 1; cat /srv/data/marker /srv/bound/marker >>/root/seen'
[Install]
WantedBy=multi-user.target
"""


def test_real_power_cuts_then_swapped_names_and_an_orderly_shutdown(booted):
    rig, guest, lab = booted, booted.guest, booted.lab
    rig.reset()
    cut = {kind: (kind, lab.disk(kind, size, "scsi", lun)) for lun, (kind, size) in enumerate(SIZES.items())}
    data = fill(lab.disk("data", 64 * MIB), "data ")
    first_node = rig.attach(data)
    guest.put("/etc/systemd/system/consumer.service", CONSUMER)
    guest.run("systemctl", "enable", "consumer.service")
    rig.up(section("data", first_node, Before="consumer.service", Bind="sub:/srv/bound"),
           *(section(kind, Type=kind, Required="no", **SETTINGS) for kind in cut))
    rig.assert_ready()
    guest.put("/srv/bound/marker", "bound ")
    # The stage after mkfs never ends, so that the cut finds both disks labelled, whatever the load.
    for program in "debugfs", "xfs_db":
        guest.put(f"/usr/local/sbin/{program}",
                  "#!/bin/sh\nrm $0; sync /usr/local/sbin; touch /run/${0##*/}; exec sleep inf\n", 0o755)
    # For Before=, the next boot is a first one.
    guest.run("rm", "-r", "/etc/systemd/system/consumer.service.d", "/var/lib/muster/volume-users")
    guest.run("sync")
    for _, disk in cut.values():
        guest.attach(disk)
    until(lambda: guest.succeeds("ls", "/run/debugfs", "/run/xfs_db"), "both formats to be under way")
    guest.power_cut()
    assert all(is_labelled(disk) for _, disk in cut.values())

    # Newcomers, one blank and one used, come first on the bus.
    newcomers = [lab.disk("blank", 64 * MIB), fill(lab.disk("used", 64 * MIB), "used")]
    before = [disk.checksum() for disk in newcomers]
    guest.disks[:0] = newcomers
    guest.start().wait_active("consumer.service")
    rig.assert_ready()
    assert rig.volumes()["data"]["node"] != first_node and rig.marker("/srv/data") == "data "
    for kind in cut:
        rig.wait_for(kind, "mounted")
    assert_empty_and_sound(rig, cut)
    journal = guest.journal("--boot")
    assert "holding back consumer.service" in journal and "started without volume" not in journal
    assert "ordering cycle" not in journal and guest.failed_units() == []

    guest.run("rm", CONFIG)
    guest.shutdown()
    assert [disk.checksum() for disk in newcomers] == before
    assert "needs_recovery" not in tool("dumpe2fs", "-h", data.path).stdout
    guest.start()
    assert guest.read("/root/seen") == "data data bound "
