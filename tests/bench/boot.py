"""What formatting and mounting a disk and sending one signal add to a first boot, beside cloud-init and beside fstab
and curl."""

import functools
import json
import statistics
import tempfile

from lab import image
from lab.bench import measure, report
from lab.cloud import Cloud
from lab.network import SERVICE_URL
from lab.timed_boots import DISK, UNITS, WANTED, boot, build, seconds
from lab.vm import Lab

SEED = "/var/lib/cloud/seed/nocloud"
CURL = ["curl", "--silent", "--fail", "--header", "Content-Type: application/json",
        "--data", '{"status":"success","node":"n","reason":""}']


def contenders(url):
    """{label: (image, the unit that signals)}"""
    return {
        "muster": (build("muster-ready.target", {"/etc/muster/muster.conf": f"""
            [Volume data]
            Device=serial:data
            Where=/srv/data
            [Signal]
            Type=webhook
            URL={url}"""}), "muster-signal.service"),
        "cloud-init": (build("cloud-final.service", {
            "/etc/cloud/cloud.cfg.d/90-lab.cfg": "datasource_list: [NoCloud]\nnetwork: {config: disabled}\n",
            f"{SEED}/meta-data": "instance-id: n\n",
            f"{SEED}/user-data": "#cloud-config\n" + json.dumps({
                "fs_setup": [{"device": DISK, "filesystem": "ext4"}],
                "mounts": [[DISK, "/srv/data", "ext4"]],
                "runcmd": [[*CURL, url]],
            }),
        }, install=False, packages=["cloud-init"]), "cloud-final.service"),
        "fstab and curl": (build("", {
            "/etc/fstab": f"{image.ROOT_PARTITION} / ext4 defaults 0 0\n{DISK} /srv/data ext4 x-systemd.makefs 0 0\n",
            f"{UNITS}/signal.service": "[Unit]\nRequiresMountsFor=/srv/data\nAfter=network.target\n[Service]\n"
                                       "Type=oneshot\nRemainAfterExit=yes\n"
                                       f"ExecStart={' '.join(map(repr, [*CURL, url]))}\n{WANTED}",
        }, ["signal.service"], install=False), "signal.service"),
        "nothing": (build("", {}, install=False), None),
    }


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


with Cloud() as cloud:
    images = contenders(cloud.webhook_url().replace(cloud.url, SERVICE_URL))
    samples = measure({label: functools.partial(first_boot, cloud, *entry) for label, entry in images.items()})

report("A first boot, to the end of its work", samples)
bare = statistics.median(samples["nothing"])
for peer in ("cloud-init", "fstab and curl"):
    report("What the work adds", {label: [value - bare for value in samples[label]] for label in ("muster", peer)})
