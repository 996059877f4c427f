"""The etcd cluster that the VM tests and the demo boot, and etcd's own view of it."""

import json

from lab.clouds.aws.guests import BUCKET
from lab.vm.inspection import assert_in_order

MOUNT_POINT = "/var/lib/etcd"

USER_DATA = f"""\
#muster
[Cluster]
Type=etcd
Name=prod
Size=3
Store=s3://{BUCKET}/prod

[Volume data]
Device=serial:data
Where={MOUNT_POINT}

[Signal]
Type=cloudformation
"""

LONE_NODE = f"""\
[Cluster]
Type=etcd
Name=prod

[Volume data]
Device=serial:data
Where={MOUNT_POINT}
"""

# An emulated guest takes longer to restart etcd than etcd takes to admit it.
ALWAYS_GUARDED = "[Etcd]\nOption=strict-reconfig-check=true\n"

# With etcd's usual time-outs, emulated guests on a busy host hold one election after another.
PATIENT = "[Etcd]\nOption=heartbeat-interval=500\nOption=election-timeout=5000\n"

IMAGE_FILES = {"/etc/muster/muster.conf.d/10-emulation.conf": ALWAYS_GUARDED + PATIENT}


def etcdctl(guest, *argv):
    """Tries again through an election, so the command must be safe to repeat."""
    settings = guest.read("/run/muster/etcdctl.env").split()
    return guest.insist("env", *settings, "etcdctl", "--dial-timeout=2m", "--command-timeout=2m", *argv)


def members(guest):
    """{peer URL: member id}. Fails if a member is a learner or has never started."""
    listed = json.loads(etcdctl(guest, "member", "list", "--write-out=json"))["members"]
    assert all(member.get("name") and not member.get("isLearner") for member in listed), listed
    by_url = {member["peerURLs"][0]: member["ID"] for member in listed}
    assert len(by_url) == len(listed), listed
    return by_url


def peer_urls(guests):
    return {f"https://{guest.address}:2380" for guest in guests}


def assert_stopped_in_order(guest):
    """At the end of the boot before this one, etcd stopped by itself while it had its disk and its network."""
    journal = guest.journal("--boot=-1", "_PID=1")
    stop = journal[journal.index("Started muster-etcd.service"):]
    assert_in_order(stop, "Stopped muster-etcd.service", "Unmounting var-lib-etcd.mount",
                    "Unmounted var-lib-etcd.mount")
    assert_in_order(stop, "Stopped muster-etcd.service", "Stopped target network.target")
    assert "Killing" not in stop and "muster-etcd.service: Failed" not in stop
