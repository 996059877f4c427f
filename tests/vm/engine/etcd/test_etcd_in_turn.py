"""VMs that are created one after another, and things that come late."""

import pytest

from lab.clouds.aws.guests import Aws
from lab.vm.etcd_guests import IMAGE_FILES, MOUNT_POINT, USER_DATA, assert_stopped_in_order, members, peer_urls
from lab.vm.inspection import assert_clean_boot, assert_in_order, files_beneath, has_started, serial_under
from lab.vm.inspection import wait_settled, wait_status
from lab.vm import each
from lab.wait import until

DEPENDENT = """\
[Unit]
Requires=muster-ready.target
After=muster-ready.target
DefaultDependencies=no
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=true
[Install]
WantedBy=multi-user.target
"""


def assert_nothing_began(guest):
    assert not has_started(guest, "muster-etcd.service")
    assert guest.unit("muster-ready.target") == "inactive"
    assert files_beneath(guest, MOUNT_POINT) == []


@pytest.mark.long
@pytest.mark.crowd
def test_each_starts_after_the_last_has_signalled_though_a_disk_and_an_address_are_late(make_lab):
    lab = make_lab(IMAGE_FILES)
    aws = Aws(lab)

    def expect_success(guest):
        signal = aws.wait_for_signal(guest)
        assert signal.status == "success", signal.reason
        assert set(members(lab.guests[0])) == peer_urls(lab.guests)

    expect_success(aws.guest(USER_DATA, disks=[lab.disk("data")]).start())

    diskless = aws.guest(USER_DATA).start().wait_booted()
    assert wait_status(diskless, "serial:data").status == 75
    assert_nothing_began(diskless)
    assert aws.signals(diskless) == []
    diskless.attach(lab.disk("data"))
    expect_success(diskless)
    assert_in_order(diskless.journal("_PID=1"), "Mounted var-lib-etcd.mount", "muster-etcd.service")
    assert serial_under(diskless, f"{MOUNT_POINT}/data/member/wal") == "data"
    assert files_beneath(diskless, MOUNT_POINT) == []

    # Its other interfaces are up, and must not stand in for the one that it is waiting for.
    offline = aws.guest(USER_DATA, disks=[lab.disk("data")], late_address=True, second_nic=True).start()
    offline.wait_active("muster-cluster.service")
    assert wait_status(offline, f"address {offline.address} to appear").status == 75
    assert not has_started(offline, "muster-etcd.service")
    assert aws.signals(offline) == [] and len(members(lab.guests[0])) == 2
    offline.add_late_address()
    expect_success(offline)

    each(lab.guests, wait_settled)
    each(lab.guests, assert_clean_boot)
    assert len(aws.cloud.signals) == 3


def test_a_missing_disk_fails_once_at_the_deadline_and_a_late_one_still_starts_the_target(make_lab):
    lab = make_lab({**IMAGE_FILES, "/etc/systemd/system/user.service": DEPENDENT}, enable=["user.service"])
    aws = Aws(lab)
    guest = aws.guest(USER_DATA + "[Node]\nTimeout=30s\n").start()

    signal = aws.wait_for_signal(guest)
    assert signal.status == "failure"
    began = int(guest.unit("muster-config.service", "InactiveExitTimestampMonotonic")) / 1e6
    assert float(guest.read("/proc/uptime").split()[0]) >= began + 30
    result = wait_status(guest, "timed out after 30s")
    assert result.status == 1 and "serial:data" in result.stdout
    assert_nothing_began(guest)

    # The cloud is about to take it away, so it stays out of the cluster until it is told otherwise.
    disk = lab.disk("data")
    guest.attach(disk)
    until(lambda: "muster up lets it try again" in guest.journal("--unit=muster-cluster.service"),
          "the node to stay out", longest_pause=3)
    assert "prod/roster.json" not in aws.bucket.objects
    guest.run("muster", "up")
    guest.wait_active("muster-ready.target")
    first_members = members(guest)
    assert set(first_members) == peer_urls([guest])

    # A member, too, must not start on the bare directory. It comes back by itself, however late.
    guest.shutdown()
    guest.detach(disk)
    assert "serial:data" in wait_status(guest.start(), "timed out after 30s").stdout
    assert_stopped_in_order(guest)
    assert_nothing_began(guest)
    assert not has_started(guest, "user.service")
    guest.attach(disk)
    guest.wait_active("user.service")
    assert guest.unit("muster-ready.target") == "active"
    assert members(guest) == first_members
    assert aws.signals(guest) == [signal]
