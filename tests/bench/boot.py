"""What a boot costs in a guest: a disk and a signal beside fstab and curl, and etcd beside a plain unit.

Every figure is read from the guest's own clock once it has booted, so that asking costs the boot nothing.
"""

import functools
import statistics
import tempfile

from lab import image
from lab.bench import compare, measure, report
from lab.cloud import Cloud
from lab.network import SERVICE_URL
from lab.vm import Lab
from lab.wait import until

DISK = "/dev/disk/by-id/virtio-data"
UNITS = "/etc/systemd/system"
CURL = ["curl", "--silent", "--fail", "--header", "Content-Type: application/json",
        "--data", '{"status":"success","node":"n","reason":""}']
WANTED = "[Install]\nWantedBy=multi-user.target\n"


def marker(after):
    return {f"{UNITS}/marker.service": f"""[Unit]
DefaultDependencies=no
After=multi-user.target {after}
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=echo booted
StandardOutput=file:/dev/console
{WANTED}"""}


def build(after, files, enable=(), **options):
    return image.build({**marker(after), **files}, ["marker.service", *enable], **options)


def boot(guest):
    (guest.directory / "console.log").write_text("")
    guest.start()
    until(lambda: "booted" in guest.console(), "the boot", longest_pause=0.2)
    return guest


def seconds(guest, unit, moment):
    return int(until(lambda: guest.unit(unit, f"{moment}TimestampMonotonic").lstrip("0"), unit)) / 1e6


def first_boot(cloud, built, last_unit):
    """Until multi-user.target is reached and the signal has gone."""
    with tempfile.TemporaryDirectory() as directory, Lab(directory, built) as lab:
        expected = len(cloud.signals) + bool(last_unit)
        guest = boot(lab.guest(disks=[lab.disk("data", bus="virtio")], services={80: cloud.port}))
        cloud.wait_for_signals(expected, timeout=600)
        if not last_unit:
            return seconds(guest, "multi-user.target", "ActiveEnter")
        assert cloud.signals[-1].status == "success" and guest.succeeds("mountpoint", "/srv/data")
        return max(seconds(guest, "multi-user.target", "ActiveEnter"), seconds(guest, last_unit, "ExecMainExit"))


def disk_and_signal(cloud):
    url = cloud.webhook_url().replace(cloud.url, SERVICE_URL)
    words = [*CURL, url]
    images = {
        "nothing": (build("", {}, install=False), None),
        "muster": (build("muster-ready.target", {"/etc/muster/muster.conf": f"""
            [Volume data]
            Device=serial:data
            Where=/srv/data
            [Signal]
            Type=webhook
            URL={url}"""}), "muster-signal.service"),
        "fstab and curl": (build("", {
            "/etc/fstab": f"{image.ROOT_PARTITION} / ext4 defaults 0 0\n{DISK} /srv/data ext4 x-systemd.makefs 0 0\n",
            f"{UNITS}/signal.service": "[Unit]\nRequiresMountsFor=/srv/data\nAfter=network.target\n[Service]\n"
                                       "Type=oneshot\nRemainAfterExit=yes\n"
                                       f"ExecStart={' '.join(map(repr, words))}\n{WANTED}",
        }, ["signal.service"], install=False), "signal.service"),
    }
    samples = measure({label: functools.partial(first_boot, cloud, *entry) for label, entry in images.items()})
    bare = samples.pop("nothing")
    report("A first boot, to the end of its work", {**samples, "nothing": bare})
    report("Boot time added by formatting and mounting a disk and sending one signal",
           {label: [value - statistics.median(bare) for value in values] for label, values in samples.items()})


def reboot_of_a_member():
    mount = f"{image.ROOT_PARTITION} / ext4 defaults 0 0\n{DISK} /var/lib/etcd ext4 x-systemd.makefs 0 2\n"
    images = {
        "muster": ("muster-ready.target", build("muster-ready.target", {"/etc/muster/muster.conf": """
            [Cluster]
            Type=etcd
            Name=prod
            [Etcd]
            TLS=off
            [Volume data]
            Device=serial:data
            Where=/var/lib/etcd"""})),
        "etcd under a plain unit": ("plain.service", build("plain.service", {
            "/etc/fstab": mount,
            f"{UNITS}/plain.service": "[Unit]\nRequiresMountsFor=/var/lib/etcd\nAfter=network.target\n[Service]\n"
                                      f"Type=notify\nExecStart=etcd --data-dir=/var/lib/etcd/data\n{WANTED}",
        }, ["plain.service"], install=False)),
    }

    def reboot(guest, unit):
        ready = seconds(boot(guest), unit, "ActiveEnter")
        guest.shutdown()
        return ready

    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second, \
            Lab(first, images["muster"][1]) as ours, Lab(second, images["etcd under a plain unit"][1]) as plain:
        contenders = {label: functools.partial(reboot, lab.guest(disks=[lab.disk("data", bus="virtio")]), unit)
                      for lab, (label, (unit, _)) in zip([ours, plain], images.items())}
        for founding in contenders.values():
            founding()
        compare("The reboot of a lone member, from the kernel's start to ready", contenders)


with Cloud() as stand_in:
    disk_and_signal(stand_in)
reboot_of_a_member()
