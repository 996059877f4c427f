"""`muster plan` and `muster check` on image files that the real tools made. Nothing here mounts."""

import json
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab.vm.disk import checksum
from lab.vm.volumes import plan, tool

MIB = 1 << 20
QUICK_LUKS = "--batch-mode", "--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--key-file=-"


def image(directory, size=320 * MIB, name="disk.img"):
    path = directory / name
    with open(path, "wb") as file:
        file.truncate(size)
    return path


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def made_by(*argv, stdin="", then=None):
    def make(path):
        tool(*argv, path, stdin=stdin)
        if then:
            overwrite(path, *then)
    return make


def luks(version):
    return made_by("cryptsetup", "luksFormat", f"--type=luks{version}", *QUICK_LUKS, stdin="secret")


def ext4_beside_btrfs(path):
    tool("mkfs.btrfs", path)
    with open(path, "rb") as file:
        superblock = os.pread(file.fileno(), 4096, 65536)
    tool("mkfs.ext4", path)
    overwrite(path, 65536, superblock)


def tar_archive(path):
    overwrite(path, 0,
              subprocess.check_output(["tar", "-c", "-C", Path(__file__).parent, Path(__file__).name]))


# LVM and RAID members need a block device, and are in the vm tier.
REFUSED = {
    "ext2": (made_by("mkfs.ext2"), "ext2"),
    "ext3": (made_by("mkfs.ext3"), "ext3"),
    "xfs": (made_by("mkfs.xfs"), "xfs"),
    "btrfs": (made_by("mkfs.btrfs"), "btrfs"),
    "vfat": (made_by("mkfs.vfat"), "vfat"),
    "ntfs": (made_by("mkntfs", "--force", "--quick"), "ntfs"),
    "swap": (made_by("mkswap"), "swap"),
    "luks1": (luks(1), "crypto_LUKS"),
    "luks2": (luks(2), "crypto_LUKS"),
    "gpt": (made_by("sgdisk", "--new=1"), "gpt partition table"),
    "empty gpt": (made_by("sgdisk", "--clear"), "gpt partition table"),
    "gpt without its first header": (made_by("sgdisk", "--new=1", then=(512, bytes(512))), "partition table"),
    "gpt with only its backup": (made_by("sgdisk", "--new=1", then=(0, bytes(MIB))), "gpt partition table"),
    "mbr": (made_by("sfdisk", stdin="label: dos\n,,83\n"), "dos partition table"),
    "empty mbr": (made_by("sfdisk", stdin="label: dos\n"), "dos partition table"),
    "ext4 with a bad checksum": (made_by("mkfs.ext4", then=(2044, b"oops")), "bad superblock checksum"),
    "xfs with a bad checksum": (made_by("mkfs.xfs", then=(224, b"oops")), "bad superblock checksum"),
    "ext4 without its start": (made_by("mkfs.ext4", then=(0, bytes(MIB))), "remains of a file system"),
    "big ext4 without its start": (made_by("mkfs.ext4", "-b4096", then=(0, bytes(MIB))), "remains of a file"),
    "xfs without its start": (made_by("mkfs.xfs", then=(0, bytes(MIB))), "remains of a file system"),
    "grown xfs without its first sector": (made_by("mkfs.xfs", "-dagcount=3", then=(0, bytes(512))), "remains of"),
    "ext4 journal": (made_by("mke2fs", "-O", "journal_dev"), "jbd"),
    "two signatures": (ext4_beside_btrfs, "conflicting signatures"),
    "tar": (tar_archive, "tar archive"),
    "text": (lambda path: overwrite(path, 0, b"Dear diary,\n" * 100), "text"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_anything_else_is_refused_by_name_and_left_alone(kind, tmp_path):
    make, words = REFUSED[kind]
    path = image(tmp_path)
    make(path)
    before = checksum(path)
    row = plan(tmp_path, path)
    assert row["action"] == "refuse" and words in row["reason"] and str(path) in row["reason"]
    assert checksum(path) == before


@pytest.mark.parametrize("kind", ["ext4", "xfs"])
def test_the_wanted_file_system_is_mounted_until_wipefs_erases_it(kind, tmp_path):
    path = image(tmp_path)
    tool(f"mkfs.{kind}", path)
    assert plan(tmp_path, path, Type=kind)["action"] == "mount"
    assert plan(tmp_path, path, Type={"ext4": "xfs", "xfs": "ext4"}[kind])["action"] == "refuse"
    tool("wipefs", "--all", path)
    assert plan(tmp_path, path, Type=kind)["action"] == "format"


def test_zeros_and_noise_are_blank(tmp_path):
    path = image(tmp_path, 16 * MIB)
    assert plan(tmp_path, path)["action"] == "format"
    assert plan(tmp_path, path, Format="never")["action"] == "refuse"
    path.write_bytes(random.Random(1).randbytes(16 * MIB))
    assert plan(tmp_path, path)["action"] == "format"


def test_what_cannot_be_read_is_waited_for(tmp_path):
    missing = plan(tmp_path, tmp_path / "missing.img")
    assert missing["action"] == "wait" and "missing.img" in missing["reason"]
    empty = plan(tmp_path, image(tmp_path, 0))
    assert empty["action"] == "wait" and "size is zero" in empty["reason"]


def test_a_plan_needs_no_root_and_does_not_take_forbidden_for_blank():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o755)
        options = {"program": shutil.copy(os.environ["MUSTER"], directory), "user": os.geteuid() or 65534}
        path = image(directory)
        path.chmod(0o444)
        assert plan(directory, path, **options)["action"] == "format"
        path.chmod(0)
        row = plan(directory, path, **options)
        assert row["action"] == "wait" and "Permission denied" in row["reason"]


def test_unfit_devices_and_mount_points_are_refused(tmp_path):
    path = image(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "fifo")
    for device, keys, words in [
        (tmp_path / "fifo", {}, "neither a block device nor an image file"),
        (image(tmp_path, 4096, "tiny.img"), {}, "less than 2 MiB"),
        (path, {"Where": tmp_path / "link"}, "is a symbolic link"),
        (path, {"Where": tmp_path / "link/deeper"}, "link is a symbolic link"),
        (path, {"Bind": f"a:{tmp_path}/link"}, "is a symbolic link"),
        (path, {"Where": tmp_path / "fifo"}, "is not a directory"),
        (path, {"Where": tmp_path}, "would hide its own image file"),
        (path, {"Owner": "no-such-user"}, "there is no user no-such-user"),
    ]:
        row = plan(tmp_path, device, **keys)
        assert row["action"] == "refuse" and words in row["reason"]


def test_a_mount_point_with_open_files_is_waited_for(tmp_path):
    (tmp_path / "where").mkdir()
    path = image(tmp_path)
    with open(tmp_path / "where/log", "w"):
        row = plan(tmp_path, path)
        assert row["action"] == "wait" and f"process {os.getpid()} " in row["reason"]
    assert plan(tmp_path, path)["action"] == "format"


def muster(directory, text, *argv):
    (directory / "test.conf").write_text(text)
    return subprocess.run([os.environ["MUSTER"], *argv, directory / "test.conf"], capture_output=True,
                          text=True)


def test_one_disk_under_two_names_is_refused(tmp_path):
    path = image(tmp_path)
    os.link(path, tmp_path / "alias.img")
    result = muster(tmp_path, f"[Node]\nPlatform=none\n[Volume a]\nDevice={path}\nWhere={tmp_path}/a\n"
                              f"[Volume b]\nDevice={tmp_path}/alias.img\nWhere={tmp_path}/b\n", "plan",
                    "--json", "--config")
    rows = [row for row in json.loads(result.stdout)["steps"] if row["step"] == "volumes"]
    assert [row["action"] for row in rows] == ["refuse", "refuse"]
    assert "same disk as volume b" in rows[0]["reason"]


@pytest.mark.parametrize("lines, words", [
    ("Device=sdf", "expected an absolute path or one of"),
    ("Device=serial:", "serial:TEXT"),
    ("Device=azure:lun64", "azure:lun0"),
    ("Device=aws:vol-12", "aws:vol-0123456789abcdef0"),
    ("Device=aws:nvme1n1", "aws:/dev/sdf"),
    ("Device=wwn:xyz", "wwn:0x"),
    ("Device=openstack:01234567-89ab-cdef-0", "openstack:"),
    ("Device=aws:tag:Role=data", "this needs Attach=yes"),
    ("Device=aws:tag:Role", "like aws:tag:KEY=VALUE"),
    ("Device=aws:tag:=data", "like aws:tag:KEY=VALUE"),
    ("Device=aws:xvdf", "volumes first and second name the same disk"),
    ("Attach=yes", "Attach=yes needs Device=aws:vol-ID"),
    ("Type=ext3", "did you mean ext4"),
    ("Where=/", "system directory"),
    ("Where=/var//lib/", "/var/lib is a system directory"),
    ("Where=/etc/ssl", "system directory"),
    ("Where=/srv/first", "same mount point"),
    ("Where=/srv/a\\b", "backslashes"),
    ("Where=/srv/" + "-" * 70, "too long"),
    ("Where=/srv/first/inner", "is required, but lies inside volume first"),
    ("Required=no\nBind=b:/srv/first/b\nWhere=/opt", "inside each other"),
    ("Bind=docker", "SUBDIRECTORY:/absolute/target"),
    ("Bind=../x:/srv/x", "SUBDIRECTORY:/absolute/target"),
    ("Bind=/x:/srv/x", "SUBDIRECTORY:/absolute/target"),
    ("Bind=x:/usr", "system directory"),
    ("Bind=x:/srv/second/x", "overlap"),
    ("Mode=rwx", "octal"),
    ("Owner=a:b:c", "USER or USER:GROUP"),
    ("Options=noatime,offset=512", "offset=512 cannot be used"),
    ("Before=muster-config.service", "own units"),
])
def test_check_names_the_line_and_the_fault(lines, words, tmp_path):
    second = {"Device": "serial:b", "Where": "/srv/second",
              **dict(line.split("=", 1) for line in lines.split("\n"))}
    text = "[Volume first]\nDevice=aws:/dev/sdf\nWhere=/srv/first\nBind=a:/opt/a\nRequired=no\n"
    text += "[Volume second]\n"
    result = muster(tmp_path, text + "".join(f"{key}={value}\n" for key, value in second.items()), "check")
    assert result.returncode == 78 and words in result.stderr and "test.conf:" in result.stderr


def test_check_takes_every_form_of_device(tmp_path):
    devices = ["/dev/disk/by-id/x", "serial:a b", "wwn:0x5000C5", "label:data", "aws:/dev/sdf", "aws:xvdba",
               "aws:vol-0123456789abcdef0", "aws:instance-store", "azure:lun63", "gce:data",
               "openstack:01234567-89ab-cdef-0123-456789abcdef"]
    text = "".join(f"[Volume v{n}]\nDevice={device}\nWhere=/usr/local/v{n}\n" for n,
                   device in enumerate(devices))
    result = muster(tmp_path, text, "check")
    assert result.returncode == 0, result.stderr


def test_the_clusters_data_cannot_be_on_an_optional_volume(tmp_path):
    result = muster(tmp_path, "[Cluster]\nType=etcd\nName=a\n[Volume data]\nDevice=serial:a\n"
                              "Where=/var/lib/etcd\nRequired=no\n", "check")
    assert result.returncode == 78 and "test.conf:7: Required=no: " in result.stderr
