"""What the volume tests and the volume benchmark share."""

import json
import os
import subprocess

from lab.wait import until

CONFIG = "/etc/muster/muster.conf"
KEY_FILE = "/root/disk.key"
KEY = "3d9e0b1c7a5f48e2b6c4d8a1f0e7395b"


def tool(*argv, stdin="", check=True):
    """Runs one of the host's file system tools. Give it image files only."""
    environment = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    result = subprocess.run([str(word) for word in argv], input=stdin, env=environment, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert not check or result.returncode == 0, f"{argv} gave {result.returncode}:\n{result.stdout}"
    return result


def section(name, device=None, **keys):
    keys = {"Device": device or f"serial:{name}", "Where": f"/srv/{name}", **keys}
    return f"[Volume {name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())


def plan(directory, image, program=None, user=None, **keys):
    """The row that the host's `muster plan` gives for an image file."""
    config = directory / "plan.conf"
    config.write_text("[Node]\nPlatform=none\nId=test\n" + section("data", image,
                                                                   **{"Where": directory / "where", **keys}))
    config.chmod(0o644)
    result = subprocess.run([program or os.environ["MUSTER"], "plan", "--json", "--config", config],
                            user=user,
                            capture_output=True, text=True)
    assert result.stdout, result.stderr
    row, = (row for row in json.loads(result.stdout)["steps"] if row["step"] == "volumes")
    return row


def fill(disk, marker, *options):
    """Gives a detached disk an ext4 file system with the file `marker` in it."""
    tree = disk.path.with_suffix(".tree")
    tree.mkdir(exist_ok=True)
    (tree / "marker").write_text(marker)
    tool("mkfs.ext4", "-q", "-d", tree, *options, disk.path)
    return disk


class Rig:
    """A running guest that is given one configuration after another."""

    def __init__(self, guest):
        self.guest, self.lab = guest, guest.lab
        self._since = None

    def attach(self, *disks):
        """Returns the last one's node, once the guest's kernel has them all."""
        for disk in disks:
            self.guest.attach(disk)
        return [until(lambda: self.node(disk), f"disk {disk.serial}") for disk in disks][-1]

    def disks(self):
        return json.loads(self.guest.out("muster", "disks", "--json"))["disks"]

    def node(self, disk):
        return next((row["node"] for row in self.disks() if f"serial:{disk.serial}" in row["selectors"]),
                    None)

    def up(self, *sections, timeout="10min"):
        self.guest.put(CONFIG, f"[Node]\nTimeout={timeout}\n" + "".join(sections))
        self.guest.run("muster", "up", check=False)

    def status(self):
        return json.loads(self.guest.run("muster", "status", "--json", check=False).stdout)

    def outcome(self):
        """Waits for the verdict."""
        return self.guest.run("muster", "status", "--wait", check=False)

    def assert_ready(self):
        result = self.outcome()
        assert result.status == 0, result.stdout

    def assert_failed(self, *words):
        result = self.outcome()
        assert result.status == 1 and all(part in result.stdout for part in words), result.stdout

    def volumes(self):
        return {row["name"]: row for row in self.status()["volumes"]}

    def wait_for(self, name, state, words=""):
        def reached():
            row = self.volumes().get(name)
            return row if row and row["state"] == state and words in row["detail"] else None
        return until(reached, f"volume {name} to be {state} ({words})", timeout=180)

    def mounts(self):
        """{mount point: (source, options)}, without the system's own, which come and go."""
        rows = (line.split() for line in self.guest.read("/proc/mounts").splitlines())
        return {row[1].replace("\\040", " "): (row[0], row[3].split(","))
                for row in rows if row[1].startswith("/srv/")}

    def marker(self, where):
        result = self.guest.run("cat", f"{where}/marker", check=False)
        return result.stdout if result.status == 0 else None

    def size(self, where):
        blocks, block_size = self.guest.out("stat", "--file-system", "--format=%b %S", where).split()
        return int(blocks) * int(block_size)

    def journal(self, *options):
        """Since the last reset."""
        self.guest.run("journalctl", "--sync")
        return self.guest.journal(*([f"--since=@{self._since}"] if self._since else []), *options)

    def formats(self):
        return self.journal("MESSAGE_ID=2d97c3f1a60b4e7ab5c8e41f9a3d6c03").count("formatted")

    def reset(self):
        """Back to no configuration, no mounts and no data disks."""
        self.guest.run("systemctl", "stop", "muster-*")
        self.guest.run("rm", "-f", CONFIG)
        ours = list(self.mounts())
        if ours:
            self.guest.run("umount", "--lazy", *reversed(ours), check=False)
        self.guest.run("sh", "-c", "rm -rf /srv/* /run/muster/* /var/lib/muster/*")
        for disk in list(self.guest.disks):
            self.guest.detach(disk)
        until(lambda: len(self.guest.out("lsblk", "--nodeps", "--noheadings",
                                         "--exclude=7,9").splitlines()) == 1,
              "the data disks to go")
        self._since = self.guest.out("date", "+%s.%6N")


class LayeredRig(Rig):
    """For a guest that has PACKAGES."""

    PACKAGES = "cryptsetup-bin", "libtss2-esys-3.0.2-0", "libtss2-rc0", "libtss2-mu0", "libtss2-tcti-device0"
    UNDO = """swapoff -a; umount --quiet /srv/*
              for device in /dev/mapper/muster-*; do [ ! -e $device ] || cryptsetup close $device; done
              mdadm --quiet --stop --scan"""

    def let_udev_assemble(self):
        self.guest.run("sh", "-c", "rm -f /etc/udev/rules.d/*-md-*.rules; udevadm control --reload")

    def take_down(self):
        """Leaves the disks, and muster's records, as a reboot would."""
        self.guest.run("systemctl", "stop", "muster-*")
        self.guest.run("sh", "-c", f"{self.UNDO}; rm -rf /run/muster/*", check=False)

    def reset(self):
        self.take_down()
        super().reset()
        self.guest.run("sh", "-c", f"{self.UNDO}; rm -f {KEY_FILE}", check=False)
