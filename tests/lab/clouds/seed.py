"""Seed drives, made by the tools and with the options that hypervisors and people use."""

import subprocess
import tempfile
from pathlib import Path

ISO_MAKERS = {
    "cloud-localds": ["genisoimage", "-joliet", "-rock"],
    "proxmox": ["genisoimage", "-iso-level", "3", "-R"],
    "joliet": ["genisoimage", "-J"],
    "xorriso": ["xorriso", "-as", "mkisofs", "-r"],
    "long-names": ["genisoimage", "-iso-level", "4"],
}
FAT_KIB = {"fat12": 2048, "fat16": 16384, "fat32": 36864}
KINDS = [*ISO_MAKERS, *FAT_KIB]


def call(*argv):
    subprocess.run(list(map(str, argv)), check=True, capture_output=True)


def make_seed(image, files, kind="cloud-localds", label="cidata"):
    """`files` is {path: text or bytes}; a Path in place of the content makes a link."""
    Path(image).unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as tree:
        for name, content in files.items():
            path = Path(tree, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        if kind in ISO_MAKERS:
            call(*ISO_MAKERS[kind], "-V", label, "-o", image, tree)
        else:
            call("mkfs.vfat", "-C", "-F", kind[3:], "-s", "1", "-n", label.upper(), image, FAT_KIB[kind])
            call("mcopy", "-s", "-i", image, *sorted(Path(tree).iterdir()), "::")
    return image


def nocloud_seed(image, user_data, kind="cloud-localds"):
    return make_seed(image, {"meta-data": "instance-id: iid-shared\n", "user-data": user_data}, kind)
