"""Under systemd, a voter that has admitted another without etcd's wait restarts before it signals."""

import json

import pytest

from lab.clouds.aws.guests import Aws
from lab.vm.etcd_guests import PATIENT, USER_DATA, members, peer_urls
from lab.vm.inspection import assert_clean_boot, invocations
from lab.wait import until


@pytest.mark.long
@pytest.mark.crowd
def test_every_member_ends_with_its_guard_and_the_founder_is_not_restarted(make_lab):
    aws = Aws(make_lab({"/etc/muster/muster.conf.d/10-emulation.conf": PATIENT}, slowdown=2))
    founder, *joiners = guests = [aws.guest(USER_DATA, disks=[aws.lab.disk("data")]) for _ in range(3)]
    assert aws.wait_for_signal(founder.start()).status == "success"
    founders_etcd = invocations(founder, "muster-etcd.service")

    founder.run("pkill", "-STOP", "--exact", "etcd")
    for guest in joiners:
        guest.start()
    until(lambda: len(json.loads(aws.bucket.objects["prod/roster.json"])["voters"]) == 3, "both joiners' entries")
    founder.run("pkill", "-CONT", "--exact", "etcd")

    assert [aws.wait_for_signal(guest).status for guest in joiners] == ["success"] * 2
    assert any("with its check on changes of membership" in guest.journal("--identifier=muster") for guest in joiners)
    assert set(members(founder)) == peer_urls(guests)
    assert invocations(founder, "muster-etcd.service") == founders_etcd
    for guest in guests:
        assert "strict-reconfig-check" not in guest.out("pgrep", "--list-full", "--exact", "etcd")
        assert_clean_boot(guest)
