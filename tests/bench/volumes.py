"""Time from a disk's arrival to its mount, beside x-systemd.makefs, in one guest."""

import functools
import itertools
import re
import tempfile

from lab.vm import image
from lab.bench import compare
from lab.vm import GIB, MIB, Lab
from lab.vm.volumes import Rig, section
from lab.wait import until

EVENTS = "/run/disk-events"
UNLIMITED = dict.fromkeys(["bps", "bps_rd", "bps_wr", "iops", "iops_rd", "iops_wr"], 0)


class Bench:
    def __init__(self, rig):
        self.rig, self.guest = rig, rig.guest
        self.guest.run("systemd-run", f"--property=StandardOutput=append:{EVENTS}", "udevadm", "monitor",
                       "--kernel", "--subsystem-match=block")

    def with_muster(self, names):
        self.rig.up(*map(section, names))
        for name in names:
            self.rig.wait_for(name, "waiting", "waiting for disk")

    def with_fstab(self, names):
        fstab = [line for line in self.guest.read("/etc/fstab").splitlines(True) if "/srv/" not in line]
        fstab += [f"/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_{name} /srv/{name} "
                  "ext4 nofail,x-systemd.makefs 0 0\n"
                  for name in names]
        self.guest.put("/etc/fstab", "".join(fstab))
        self.guest.run("systemctl", "daemon-reload")
        self.guest.run("systemctl", "start", "--no-block", *(f"srv-{name}.mount" for name in names))

    def measure(self, prepare, names, bytes_per_second):
        """Seconds of the guest's clock, from the first disk's uevent until the last mount unit is active."""
        self.rig.reset()
        prepare(names)
        self.guest.run("truncate", "--size=0", EVENTS)
        # Blocks without using the guest's one processor.
        watch = self.guest.spawn("findmnt", "--poll=mount", "--first-only", "--mountpoint",
                                 f"/srv/{names[-1]}")
        until(lambda: self.guest.succeeds("pgrep", "findmnt"), "the watch")
        self.guest.monitor.call("stop")
        for lun, name in enumerate(names):
            disk = self.rig.lab.disk(name, 10 * GIB, "scsi", lun)
            self.guest.attach(disk)
            self.guest.monitor.call("block_set_io_throttle", {"id": disk.node, **UNLIMITED, "bps": bytes_per_second})
        self.guest.monitor.call("cont")
        watch.result(600)
        until(lambda: {f"/srv/{name}" for name in names} <= set(self.rig.mounts()), "the mounts")

        def active_since(name):
            return until(lambda: int(self.guest.unit(f"srv-{name}.mount", "ActiveEnterTimestampMonotonic")),
                         name)
        began = float(re.search(r"KERNEL\[([0-9.]+)\] add", self.guest.read(EVENTS))[1])
        return max(map(active_since, names)) / 1e6 - began


def main():
    with tempfile.TemporaryDirectory() as directory, Lab(directory, image.build()) as lab:
        bench = Bench(Rig(lab.guest().start().wait_booted()))
        tools = {"muster": bench.with_muster, "x-systemd.makefs": bench.with_fstab}
        serials = (f"disk{number}" for number in itertools.count())

        def contenders(count, bytes_per_second=0):
            def run(prepare):
                return bench.measure(prepare, list(itertools.islice(serials, count)), bytes_per_second)
            return {label: functools.partial(run, prepare) for label, prepare in tools.items()}

        # The first run pays for loading and translating the programs.
        for run in contenders(1).values():
            run()
        compare("One blank disk", contenders(1))
        compare("Eight blank disks", contenders(8))

        # With the guest's one processor as the limit, nothing can overlap. A network disk makes mkfs wait instead.
        compare("One disk that takes 20 MiB/s", contenders(1, 20 * MIB))
        compare("Eight disks that take 20 MiB/s", contenders(8, 20 * MIB))


if __name__ == "__main__":
    main()
