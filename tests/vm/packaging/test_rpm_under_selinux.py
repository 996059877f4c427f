"""As near to RHEL as Debian 13 comes: the rpm, presets that disable by default, and SELinux enforcing."""

import pytest

from lab.rpm import make_rpm, make_tarball
from lab.vm.etcd_guests import IMAGE_FILES, LONE_NODE, MOUNT_POINT, etcdctl, members
from lab.vm.inspection import has_started, invocations, serial_under, wait_settled

SELINUX = ["security=selinux", "audit=1", "systemd.mask=selinux-autorelabel-mark.service"]
PRESETS = {"/usr/lib/systemd/system-preset/99-default.preset": "disable *\n"}


def denials(guest):
    journal = guest.journal("--boot")
    assert "founding etcd cluster" in journal and "audit" in journal
    return [line for line in journal.splitlines() if "avc:  denied" in line
            and any(name in line for name in ("muster", "etcd", "mkfs", "restorecon"))]


@pytest.mark.long
def test_the_rpm_outlasts_the_presets_and_runs_a_member_with_selinux_enforcing(make_lab, tmp_path):
    rpm = make_rpm(make_tarball(tmp_path), tmp_path)
    lab = make_lab({**IMAGE_FILES, **PRESETS, "/root/muster.rpm": rpm.read_bytes()}, suite="trixie",
                   enable=["e2scrub_all.timer"], install=False, packages=["rpm", "selinux-policy-default"])
    guest = lab.guest(disks=[lab.disk("data")], kernel_options=[*SELINUX, "enforcing=0", "audit=0"])
    guest.start().wait_booted()

    # Debian's libraries are not in rpm's database.
    guest.run("rpm", "--install", "--nodeps", "/root/muster.rpm")
    guest.run("rpm", "--verify", "--nodeps", "muster")
    assert not has_started(guest, "muster-config.service")
    guest.run("systemctl", "preset", "muster-ready.target", "e2scrub_all.timer")
    assert guest.out("systemctl", "is-enabled", "muster-ready.target", "e2scrub_all.timer") == "enabled\ndisabled"
    guest.put("/etc/muster/muster.conf", LONE_NODE)
    # In its own domain, journalctl may not write to the lab's pipes.
    guest.run("cp", "/usr/bin/journalctl", "/usr/local/bin/")
    guest.run("restorecon", "-R", "-x", "/")

    guest.kernel_options = [*SELINUX, "enforcing=1"]
    guest.reboot()
    wait_settled(guest)
    assert guest.out("getenforce") == "Enforcing" and serial_under(guest, MOUNT_POINT) == "data"
    assert "unlabeled_t" not in guest.out("ls", "-RZ", MOUNT_POINT)
    etcdctl(guest, "put", "kept", "yes")
    guest.run("muster", "snapshot", "/root/saved.db")
    guest.run("muster", "restart")
    before = members(guest)
    assert denials(guest) == []

    guest.reboot()
    wait_settled(guest)
    engine = invocations(guest, "muster-etcd.service")
    # Debian's policy has no domain that rpm's plug-in could run the scripts in.
    guest.run("rpm", "--noplugins", "--reinstall", "--nodeps", "/root/muster.rpm")
    assert guest.out("systemctl", "is-enabled", "muster-ready.target") == "enabled"
    guest.run("rpm", "--noplugins", "--erase", "muster")
    assert not guest.succeeds("pgrep", "--exact", "muster")
    assert (invocations(guest, "muster-etcd.service"), members(guest)) == (engine, before)
    assert etcdctl(guest, "get", "kept", "--print-value-only") == "yes"
