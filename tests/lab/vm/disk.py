"""A data disk: a sparse file, and how QEMU presents it."""

import dataclasses
import errno
import hashlib
import os
from pathlib import Path

CHUNK = 1 << 20


def checksum(path):
    """Of a file's contents, without reading its holes."""
    total = hashlib.sha256(b"%d" % os.path.getsize(path))
    with open(path, "rb") as file:
        offset = 0
        while True:
            try:
                offset = os.lseek(file.fileno(), offset, os.SEEK_DATA) // CHUNK * CHUNK
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                return total.hexdigest()
            chunk = os.pread(file.fileno(), CHUNK, offset)
            if chunk != bytes(len(chunk)):
                total.update(b"%d:" % offset + chunk)
            offset += CHUNK


@dataclasses.dataclass(eq=False)
class Disk:
    path: Path
    serial: str
    bus: str = "nvme"  # or "scsi", "virtio"
    lun: int = 0
    properties: dict = dataclasses.field(default_factory=dict)  # More of QEMU's own: wwn, vendor, product.

    @property
    def node(self):
        """QEMU's name for both the device and the block node behind it."""
        return self.path.stem

    def blockdev(self):
        file = {"driver": "file", "filename": str(self.path), "cache": {"no-flush": True}}
        return {"driver": "raw", "node-name": self.node, "discard": "unmap", "file": file}

    def device(self):
        kind = {
            "nvme": {"driver": "nvme"},
            "virtio": {"driver": "virtio-blk-pci"},
            "scsi": {"driver": "scsi-hd", "bus": "scsi.0", "scsi-id": 0, "lun": self.lun},
        }[self.bus]
        return {**kind, "id": self.node, "drive": self.node, "serial": self.serial, **self.properties}

    def checksum(self):
        return checksum(self.path)
