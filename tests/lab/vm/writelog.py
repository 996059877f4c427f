"""Records what a guest writes to a disk, and rebuilds what a power cut at any moment could have left."""

import dataclasses
import os
import struct

from lab.vm.disk import Disk

SECTOR = 512
MAGIC = 0x6a736677736872
FLUSH, DISCARD = 1, 4


class RecordedDisk(Disk):
    """QEMU's blklogwrites driver keeps the log, in the format of the kernel's dm-log-writes."""

    @property
    def log(self):
        return self.path.with_name(self.path.stem + "-log.img")

    def blockdev(self):
        self.log.write_bytes(b"")
        data, log = ({"driver": "file", "filename": str(path), "cache": {"no-flush": True}}
                     for path in (self.path, self.log))
        return {"driver": "blklogwrites", "node-name": self.node, "file": data, "log": log,
                "log-sector-size": SECTOR, "log-super-update-interval": 1}

    def epochs(self):
        """The writes, as lists that flushes separate. Within one, a disk may keep any and lose any."""
        epochs = [[]]
        with open(self.log, "rb") as log:
            magic, _, count = struct.unpack_from("<QQQ", log.read(SECTOR))
            assert magic == MAGIC
            for _ in range(count):
                sector, sectors, flags = struct.unpack_from("<QQQ", log.read(SECTOR))
                if flags & FLUSH:
                    epochs.append([])
                else:
                    size = sectors * SECTOR
                    epochs[-1].append(Write(sector * SECTOR, bytes(size) if flags & DISCARD
                                            else log.read(size).ljust(size, b"\0")))
        return [epoch for epoch in epochs if epoch]


@dataclasses.dataclass
class Write:
    offset: int
    data: bytes

    def torn(self, parity):
        """Every other sector of its start."""
        return [Write(self.offset + at, self.data[at:at + SECTOR])
                for at in range(parity * SECTOR, min(len(self.data), 16 * SECTOR), 2 * SECTOR)]


def apply(path, writes):
    """Returns the writes that undo these."""
    undo = []
    with open(path, "r+b") as file:
        for write in writes:
            old = os.pread(file.fileno(), len(write.data), write.offset)
            if old != write.data:
                os.pwrite(file.fileno(), write.data, write.offset)
                undo.insert(0, Write(write.offset, old))
    return undo


def power_cuts(path, epochs, chance, reorderings):
    """Takes the image through the log. At each yield it is as a cut could have left it; the value is the
    number of whole epochs before the cut."""
    for number, epoch in enumerate(epochs):
        variants = [[write for write in epoch if chance.random() < share]
                    for share in (chance.random() for _ in range(reorderings if len(epoch) > 1 else 0))]
        # Superblocks lie at the start of the disk: tear those writes, alone and after all the others.
        for write in epoch:
            if write.offset < 4096:
                others = [other for other in epoch if other is not write]
                variants += [others, [write], write.torn(0), write.torn(1), others + write.torn(0),
                             others + write.torn(1)]
        for variant in variants:
            undo = apply(path, variant)
            if undo:
                yield number
            apply(path, undo)
        for write in epoch:
            if apply(path, [write]):
                yield number
