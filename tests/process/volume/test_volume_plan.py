"""`muster plan` and `muster check` on image files that the real tools made. Nothing here mounts."""

import fcntl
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


def wipe(device, *options):
    return subprocess.run([os.environ["MUSTER"], "wipe", *options, device], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True)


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
    "gpt": (made_by("sgdisk", "--new=3"), "gpt partition table with partition 3"),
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
    "an unknown superblock": (lambda path: overwrite(path, 4096, b"\xc6\x85\x73\xf6"), "format, at byte 4096"),
    "one byte at the end": (lambda path: overwrite(path, 320 * MIB - 1, b"\1"), "no known format"),
    "data in the middle": (lambda path: overwrite(path, 201 * MIB, b"\1\2" * 2 * MIB), "no known format"),
    "two fills": (lambda path: overwrite(path, 0, b"\xff" * MIB), "no known format"),
    "btrfs without its start": (made_by("mkfs.btrfs", then=(0, bytes(MIB))), "no known format"),
    "odd ext4 without its start": (made_by("mkfs.ext4", "-b2048", "-g8000", then=(0, bytes(MIB))), "no known"),
    "luks without its headers": (made_by("cryptsetup", "luksFormat", *QUICK_LUKS, stdin="a", then=(0, bytes(32768))),
                                 "no known format"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_anything_else_is_refused_by_name_and_left_alone_until_it_is_wiped(kind, tmp_path):
    make, words = REFUSED[kind]
    path = image(tmp_path)
    make(path)
    before = checksum(path)
    row = plan(tmp_path, path)
    assert row["action"] == "refuse" and words in row["reason"] and str(path) in row["reason"]
    assert f"muster wipe {path}" in row["reason"] or "but Type= is" in row["reason"]
    unasked = wipe(path)
    assert unasked.returncode == 1 and words in unasked.stderr and "--yes" in unasked.stderr
    assert checksum(path) == before

    assert wipe(path, "--yes").returncode == 0
    assert plan(tmp_path, path)["action"] == "format"


@pytest.mark.parametrize("kind", ["ext4", "xfs"])
def test_the_wanted_file_system_is_mounted_and_wipefs_does_not_make_it_blank(kind, tmp_path):
    path = image(tmp_path)
    tool(f"mkfs.{kind}", path)
    assert plan(tmp_path, path, Type=kind)["action"] == "mount"
    assert plan(tmp_path, path, Type={"ext4": "xfs", "xfs": "ext4"}[kind])["action"] == "refuse"
    tool("wipefs", "--all", path)
    assert plan(tmp_path, path, Type=kind)["action"] == "refuse"
    assert plan(tmp_path, path, Type=kind, Format="if-unrecognised")["action"] == "format"


def test_one_repeated_byte_is_blank_and_noise_is_not(tmp_path):
    path = image(tmp_path, 16 * MIB)
    assert plan(tmp_path, path)["action"] == "format"
    assert plan(tmp_path, path, Format="never")["action"] == "refuse"
    path.write_bytes(b"\xff" * 16 * MIB)
    assert plan(tmp_path, path)["action"] == "format"
    path.write_bytes(random.Random(1).randbytes(16 * MIB))
    row = plan(tmp_path, path)
    assert row["action"] == "refuse" and "noise throughout" in row["reason"]
    assert plan(tmp_path, path, Format="if-unrecognised")["action"] == "format"
    tool("mkswap", path)
    assert plan(tmp_path, path, Format="if-unrecognised")["action"] == "refuse"


@pytest.mark.parametrize("size, block", [(320 * MIB, 1024), (10240 * MIB, 4096)])
def test_a_mkfs_that_the_first_release_began_is_known_only_by_its_label(size, block, tmp_path):
    """mke2fs writes its reserved blocks, then the spare superblocks, and the first one last."""
    path = image(tmp_path, size)
    tool("mkfs.ext4", "-L", "muster-new", path)
    overwrite(path, 1024, bytes(1024))
    assert "cut short" in plan(tmp_path, path)["reason"]
    assert plan(tmp_path, path)["action"] == "format"

    # Reserved blocks alone are also what is left of an ext4 under data of an unknown format.
    for group in 1, 3:
        overwrite(path, group * 8 * block * block + (block == 1024) * 1024, bytes(1024))
    assert plan(tmp_path, path)["action"] == "refuse"


def test_wipe_takes_only_one_idle_disk(tmp_path):
    path = image(tmp_path)
    assert "blank already" in wipe(path).stdout
    tool("mkfs.ext4", "-L", "precious", path)
    assert "labelled precious" in wipe(path).stderr
    before = checksum(path)
    with open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert "locked" in wipe(path, "--yes").stderr and checksum(path) == before
    assert "matches 0 disks" in wipe(tmp_path / "missing", "--yes").stderr
    assert "less than 2 MiB" in wipe(image(tmp_path, 4096, "tiny.img"), "--yes").stderr
    assert wipe("no such form", "--yes").returncode == 64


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
    ("Raid=5", "Raid="),
    ("Raid=0\nDevice=serial:b xvdg", "expected an absolute path"),
    ("Raid=0\nDevice=serial:b aws:sdf", "name the same disk"),
    ("Raid=1\nDevice=serial:b,serial:b", "twice"),
    ("Raid=0\nDisks=1\nDevice=aws:vol-01234567\nAttach=yes", "cannot be used with Raid="),
    ("Disks=2", "needs Raid="),
    ("Raid=0\nDevice=serial:b", "add Disks="),
    ("Encrypt=key-file:key", "key-file:/ABSOLUTE/PATH"),
    ("Encrypt=credential:../key", "credential:NAME"),
    ("Encrypt=key-file:/srv/second/key", "the volume that it opens"),
    ("Encrypt=ephemeral\nFormat=never", "at every boot"),
    ("Type=swap", "Where= has no effect"),
    ("Label=muster-new", "muster's own"),
    ("Type=xfs\nLabel=thirteen-long", "at most 12 bytes"),
    ("MkfsOptions=-L data", "use Label="),
    ("MkfsOptions=-qS", "-qS cannot be used"),
    ("MkfsOptions=-E discard", "discard cannot be used"),
    ("MkfsOptions=-m 0 /dev/sdb", "/dev/sdb cannot be used"),
    ("MkfsOptions=-E offset=4096", "offset=4096 cannot be used"),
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
               "azure:local", "azure:temporary", "gce:local-ssd",
               "openstack:01234567-89ab-cdef-0123-456789abcdef"]
    text = "".join(f"[Volume v{n}]\nDevice={device}\nWhere=/usr/local/v{n}\n" for n,
                   device in enumerate(devices))
    result = muster(tmp_path, text, "check")
    assert result.returncode == 0, result.stderr


def test_the_clusters_data_cannot_be_on_an_optional_volume(tmp_path):
    result = muster(tmp_path, "[Cluster]\nType=etcd\nName=a\n[Volume data]\nDevice=serial:a\n"
                              "Where=/var/lib/etcd\nRequired=no\n", "check")
    assert result.returncode == 78 and "test.conf:7: Required=no: " in result.stderr


@pytest.mark.parametrize("cluster, more, valid", [
    ("Type=etcd", "", False),
    ("Type=nomad", "", False),
    ("Type=nomad\nRole=worker\nStore=file:///store", "", True),
    ("Type=swarm", "", True),
    ("Type=etcd", "Bind=etcd:/var/lib/etcd\n", True),
    ("Type=etcd", "[Etcd]\nDataDirectory=/var/lib/etcd/data\n", True),
])
def test_a_voters_data_must_lie_on_one_of_its_volumes_unless_it_has_data_elsewhere(cluster, more, valid, tmp_path):
    volume = "[Volume a]\nDevice=serial:a\nWhere=/data\n"
    (tmp_path / "test.conf").write_text(f"[Cluster]\nName=a\n{cluster}\n{volume}{more}")

    def check(setup):
        script = f'mount -t tmpfs none /var/lib; {setup}; exec "$MUSTER" check "$0"'
        return subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-ec", script, tmp_path / "test.conf"],
                              capture_output=True, text=True)

    new = check("mkdir -p /var/lib/etcd/data")
    assert new.returncode == (0 if valid else 78) and (valid or "on the root disk" in new.stderr), new.stderr
    assert check("mkdir -p /var/lib/etcd/data/member /var/lib/nomad/data/server").returncode == 0


def test_an_ephemeral_key_is_refused_under_a_voters_data_and_not_under_a_workers(tmp_path):
    volume = "[Volume data]\nDevice=serial:a\nWhere=/var/lib/docker\nEncrypt=ephemeral\n"
    cluster = "[Cluster]\nType=swarm\nName=a\nStore=file:///store\n"
    voter = muster(tmp_path, volume + cluster, "check")
    assert voter.returncode == 78 and "test.conf:4: Encrypt=ephemeral: " in voter.stderr
    assert muster(tmp_path, volume + cluster + "Role=worker\n", "check").returncode == 0


def test_check_names_the_program_that_the_image_lacks(tmp_path):
    (tmp_path / "muster.conf").write_text("[Volume a]\nDevice=aws:instance-store\nWhere=/srv/a\nRaid=0\n")

    def check(*argv):
        script = 'mount -t tmpfs none /usr/sbin; exec "$MUSTER" check "$@"'
        directories = {f"{name}_DIRECTORY": str(tmp_path) for name in ("CONFIGURATION", "RUNTIME")}
        return subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh", *argv],
                              env={**os.environ, **directories}, capture_output=True, text=True)

    for result, status in (check(), 78), (check(tmp_path / "muster.conf"), 0):
        assert result.returncode == status and "muster.conf:4: Raid= needs mdadm" in result.stderr


def test_a_plan_shows_the_stack_and_strict_makes_a_refusal_its_status(tmp_path):
    path = image(tmp_path)
    stack = plan(tmp_path, path, Bind=f"a:{tmp_path}/bound")["stack"]
    assert [(item["kind"], item["action"]) for item in stack] == [
        ("disk", "none"), ("filesystem", "format"), ("mount", "mount"), ("bind", "mount")]

    config = (tmp_path / "plan.conf").read_text()
    shown = muster(tmp_path, config, "plan", "--strict", "--config")
    assert shown.returncode == 0 and f"  bind        mount   a at {tmp_path}/bound\n" in shown.stdout
    tool("mkswap", path)
    assert muster(tmp_path, config, "plan", "--config").returncode == 0
    assert muster(tmp_path, config, "plan", "--strict", "--config").returncode == 1
