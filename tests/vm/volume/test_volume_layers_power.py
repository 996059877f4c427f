"""Power cuts while an encrypted stripe is made. Its four members are partitions of one disk, so that a single log
has their writes in order. Each state goes back into the guest, where the volumes step must make a volume of it."""

import hashlib
import os
import random

import pytest

from lab.vm import MIB
from lab.vm.volumes import KEY, KEY_FILE, LayeredRig, section, tool
from lab.vm.writelog import RecordedDisk, power_cuts

MEMBER, SHARDS = 16 * MIB, 4

# Prints the file system's UUID, which a format would change.
RECOVER = f"""
    blockdev --flushbufs /dev/vda /dev/vda?
    rm -rf /run/muster/volume-notes /run/muster/step-volumes.json
    muster step volumes >&2
    umount /srv/data
    e2fsck -fp /dev/mapper/muster-data >&2
    blkid --probe --match-tag=UUID --output=value /dev/mapper/muster-data
    set +e; {LayeredRig.UNDO}; true"""


@pytest.fixture(scope="module")
def recorded(make_module_lab):
    rig = LayeredRig(make_module_lab(packages=LayeredRig.PACKAGES).guest().start().wait_booted())
    disk, replay = RecordedDisk(rig.lab.disk("", 68 * MIB).path, "data", "virtio"), rig.lab.disk("data", bus="virtio")
    tool("sfdisk", disk.path, stdin="label: dos\n" + ",16M\n" * 4)
    start = rig.lab.disk("start").path
    for copy in start, replay.path:
        tool("cp", "--sparse=always", disk.path, copy)

    rig.guest.put(KEY_FILE, KEY, 0o600)
    rig.attach(disk)
    rig.up(section("data", "/dev/vda1 /dev/vda2 /dev/vda3 /dev/vda4", Raid=0, Encrypt=f"key-file:{KEY_FILE}"))
    rig.assert_ready()
    mounted_by = len(disk.epochs())
    uuid = rig.guest.out("findmnt", "--noheadings", "--output=UUID", "/srv/data")
    rig.guest.put("/srv/data/marker", "precious")
    rig.guest.run("systemctl", "stop", "muster-hotplug.service")
    rig.guest.run("sh", "-c", rig.UNDO, check=False)
    rig.guest.detach(disk)
    assert rig.attach(replay) == "/dev/vda" and uuid
    return rig, start, replay, disk.epochs(), mounted_by, uuid


def telling_parts(path):
    """The members' first blocks, with their marks and superblocks, and the LUKS headers. A mark elsewhere changes
    only beside a flush, and the first state after each flush is always tried."""
    with open(path, "rb") as file:
        starts = [MIB + member * MEMBER for member in range(4)]
        blocks = [os.pread(file.fileno(), 8192, start) for start in starts]
        blocks += [os.pread(file.fileno(), 32768, starts[0] + offset) for offset in (MIB, 2 * MIB)]
    return hashlib.sha256(b"".join(blocks)).digest()


@pytest.mark.long
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_cut_at_any_write_ends_in_a_sound_volume_and_none_after_the_mount_in_a_format(recorded, shard):
    rig, start, replay, epochs, mounted_by, uuid = recorded
    image = rig.lab.disk("state").path
    tool("cp", "--sparse=always", start, image)
    every_state, chance, seen = "MUSTER_EVERY_CUT" in os.environ, random.Random(1), set()
    kept, count = [], 0

    for epoch in power_cuts(image, epochs, chance, reorderings=1):
        key = epoch, count if every_state else telling_parts(image)
        count += 1
        if key in seen:
            continue
        seen.add(key)
        if len(seen) % SHARDS != shard:
            continue
        tool("cp", "--sparse=always", image, replay.path)
        kept.append(rig.guest.out("sh", "-ec", RECOVER) == uuid)
        assert kept[-1] or epoch < mounted_by - 1, f"formatted after the mount, in epoch {epoch}"
    print(f"{count} states in {len(epochs)} epochs, {len(seen)} of them telling; tried {len(kept)}, kept {sum(kept)}")
    assert len(kept) > 5 and not kept[0] and kept[-1]
