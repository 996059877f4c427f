"""What formatting and mounting a disk and sending one signal add to a first boot, beside cloud-init and beside fstab
and curl."""

import functools
import json
import statistics
import tempfile
import time

from lab.vm import image
from lab.bench import measure, report
from lab.clouds.aws import Cloud
from lab.vm.network import SERVICE_URL
from lab.vm.timed_boots import DISK, UNITS, WANTED, boot, build, seconds
from lab.vm import Lab

SEED = "/var/lib/cloud/seed/nocloud"
LEFT_ALONE = 3  # seconds after the signal, since a question would take the processor from the unit
CURL = ["curl", "--silent", "--fail", "--header", "Content-Type: application/json",
        "--data", '{"status":"success","node":"n","reason":""}']


def contenders(url):
    """{label: (image, the unit that signals)}"""
    return {
        "muster": (image.build({"/etc/muster/muster.conf": f"""
            [Volume data]
            Device=serial:data
            Where=/srv/data
            [Signal]
            Type=webhook
            URL={url}"""}), "muster-signal.service"),
        "cloud-init": (image.build({
            "/etc/cloud/cloud.cfg.d/90-lab.cfg": "datasource_list: [NoCloud]\nnetwork: {config: disabled}\n",
            f"{SEED}/meta-data": "instance-id: n\n",
            f"{SEED}/user-data": "#cloud-config\n" + json.dumps({
                "fs_setup": [{"device": DISK, "filesystem": "ext4"}],
                "mounts": [[DISK, "/srv/data", "ext4"]],
                "runcmd": [[*CURL, url]],
            }),
        }, install=False, packages=["cloud-init"]), "cloud-final.service"),
        "fstab and curl": (image.build({
            "/etc/fstab": f"{image.ROOT_PARTITION} / ext4 defaults 0 0\n{DISK} /srv/data ext4 x-systemd.makefs 0 0\n",
            f"{UNITS}/signal.service": "[Unit]\nRequiresMountsFor=/srv/data\nAfter=network.target\n[Service]\n"
                                       "Type=oneshot\nRemainAfterExit=yes\n"
                                       f"ExecStart={' '.join(map(repr, [*CURL, url]))}\n{WANTED}",
        }, ["signal.service"], install=False), "signal.service"),
        "a bare boot": (build("", {}, install=False), None),
    }


def first_boot(cloud, built, last_unit):
    """From systemd's start until multi-user.target is reached and the unit that signals has ended."""
    with tempfile.TemporaryDirectory() as directory, Lab(directory, built) as lab:
        guest = lab.guest(disks=[lab.disk("data", bus="virtio")], services={80: cloud.port}, counted=True)
        if last_unit:
            expected = len(cloud.signals) + 1
            guest.start()
            cloud.wait_for_signals(expected, timeout=600)
            time.sleep(LEFT_ALONE)
            assert cloud.signals[-1].status == "success" and guest.succeeds("mountpoint", "/srv/data")
        else:
            boot(guest)
        end = max(seconds(guest, "multi-user.target", "ActiveEnter"),
                  seconds(guest, last_unit, "ExecMainExit") if last_unit else 0)
        return end - int(guest.out("systemctl", "show", "--value", "--property=UserspaceTimestampMonotonic")) / 1e6


with Cloud() as cloud:
    images = contenders(cloud.webhook_url().replace(cloud.url, SERVICE_URL))
    runs = {label: functools.partial(first_boot, cloud, *entry) for label, entry in images.items()}
    # It takes as long as all the others together, and is too far behind for its spread to matter.
    samples = {"cloud-init": [runs.pop("cloud-init")()]} | measure(runs)

report("A first boot", samples)
bare = statistics.median(samples["a bare boot"])
for peer in ("cloud-init", "fstab and curl"):
    report("Time added to a first boot",
           {label: [value - bare for value in samples[label]] for label in ("muster", peer)})
