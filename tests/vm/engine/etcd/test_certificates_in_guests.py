"""Renewal at the default lifetime, with a clock that jumps, and with etcd as its own user."""

import json

import pytest

from lab.clouds.aws.guests import Aws
from lab.vm.etcd_guests import IMAGE_FILES, etcdctl
from lab.wait import until

DAY = 86400
KEY = "/var/lib/etcd/data/muster/member.key"


@pytest.mark.long
def test_a_running_etcd_is_kept_in_certificates(make_lab):
    lab = make_lab(IMAGE_FILES, slowdown=2)
    guest = Aws(lab).guest("#muster\n[Cluster]\nType=etcd\nName=prod\n").start().wait_booted()

    def facts():
        return json.loads(guest.run("muster", "status", "--json", check=False).stdout)["cluster"] or {}

    def etcd_pid():
        return guest.out("systemctl", "show", "--value", "--property=MainPID", "muster-etcd.service")

    until(lambda: facts().get("health") == "healthy", "the member")
    pid = etcd_pid()

    for days in (40, 400):
        now = facts()["certificate_expires"] + (days - 90) * DAY
        guest.run("date", f"--set=@{now}")
        until(lambda: facts()["certificate_expires"] >= now + 90 * DAY, f"the renewal after {days} days")
        etcdctl(guest, "put", "day", str(days))

    guest.run("rm", KEY)
    until(lambda: guest.out("stat", "--format=%U %a", KEY, check=False) == "etcd 600", "a new key")
    assert etcdctl(guest, "get", "day", "--print-value-only").strip() == "400"
    until(lambda: facts()["health"] == "healthy", "the member to be healthy")
    assert etcd_pid() == pid
