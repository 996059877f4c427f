"""A lone member's reboot, from the kernel's start to a quorum read, beside etcd under a plain unit."""

import contextlib
import functools
import tempfile

from lab.vm import image
from lab.bench import compare
from lab.vm.timed_boots import DISK, UNITS, WANTED, boot, build, seconds
from lab.vm import Lab

# etcd waits one to two election timeouts at random, which by default would hide the difference.
TIMING = ["heartbeat-interval=20", "election-timeout=100"]
QUORUM_READ = """curl --silent --fail --data '{"key":"AA=="}' http://127.0.0.1:2379/v3/kv/range"""

IMAGES = {
    "muster": (build("muster-ready.target", {"/etc/muster/muster.conf": f"""
        [Cluster]
        Type=etcd
        Name=prod
        [Etcd]
        TLS=off
        Option={TIMING[0]}
        Option={TIMING[1]}
        [Volume data]
        Device=serial:data
        Where=/var/lib/etcd"""}), "muster-ready.target"),
    "etcd under a plain unit": (build("plain.service", {
        "/etc/fstab": f"{image.ROOT_PARTITION} / ext4 defaults 0 0\n{DISK} /var/lib/etcd ext4 x-systemd.makefs 0 2\n",
        f"{UNITS}/plain.service": "[Unit]\nRequiresMountsFor=/var/lib/etcd\nAfter=network.target\n[Service]\n"
                                  f"Type=notify\nExecStart=etcd --data-dir=/var/lib/etcd/data --{' --'.join(TIMING)}\n"
                                  f"ExecStartPost={QUORUM_READ}\n{WANTED}",
    }, ["plain.service"], install=False), "plain.service"),
}


def time_to_ready(guest, unit):
    ready = seconds(boot(guest), unit, "ActiveEnter")
    guest.shutdown()
    return ready


with contextlib.ExitStack() as stack:
    contenders = {}
    for label, (built, unit) in IMAGES.items():
        lab = stack.enter_context(Lab(stack.enter_context(tempfile.TemporaryDirectory()), built))
        guest = lab.guest(disks=[lab.disk("data", bus="virtio")])
        boot(guest).shutdown()
        guest.counted = True
        contenders[label] = functools.partial(time_to_ready, guest, unit)
    compare("Rebooting a lone member", contenders)
