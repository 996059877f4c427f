"""Three identical VMs start at once. The tests share them, and each leaves the cluster as it found it."""

import json
import types

import pytest

from lab.vm import image
from lab.clouds.aws.guests import Aws
from lab.vm.etcd_guests import IMAGE_FILES, MOUNT_POINT, USER_DATA, assert_stopped_in_order, etcdctl, members, peer_urls
from lab.vm.inspection import assert_clean_boot, files_beneath, invocations, serial_under
from lab.vm.inspection import wait_settled
from lab.vm import each

pytestmark = pytest.mark.crowd

UNITS = ("muster-volumes.service", "muster-cluster.service", "muster-etcd.service")


def identity(guest):
    """What must outlive every restart: the file system, the keys and the membership."""
    keys = guest.out("find", MOUNT_POINT, "(", "-name", "*.key", "-o", "-name", "*.crt", ")",
                     "-exec", "sha256sum", "{}", "+").splitlines()
    assert len(keys) >= 3
    return guest.out("findmnt", "--noheadings", "--output=UUID", MOUNT_POINT), sorted(keys), members(guest)


@pytest.fixture(scope="module")
def cluster(suite, make_module_lab):
    lab = make_module_lab(IMAGE_FILES, suite=suite, slowdown=2)
    aws = Aws(lab)
    guests = [aws.guest(USER_DATA, disks=[lab.disk("data")]).start() for _ in range(3)]
    first_signals = [aws.wait_for_signal(guest) for guest in guests]
    assert [signal.status for signal in first_signals] == ["success"] * 3, first_signals
    each(guests, wait_settled)
    return types.SimpleNamespace(aws=aws, guests=guests, identities=each(guests, identity))


def assert_unchanged(cluster):
    assert each(cluster.guests, identity) == cluster.identities
    assert len(cluster.aws.cloud.signals) == 3


def test_one_cluster_of_three_voters(cluster):
    views = [view for _, _, view in cluster.identities]
    assert set(views[0]) == peer_urls(cluster.guests)
    assert views == [views[0]] * 3

    roster = json.loads(cluster.aws.bucket.objects["prod/roster.json"])
    assert {voter["node"] for voter in roster["voters"]} == {guest.instance.id for guest in cluster.guests}
    listing = cluster.guests[0].insist("muster", "members")
    assert all(guest.instance.id in listing for guest in cluster.guests)


def test_each_signals_success_once_to_its_stack(cluster):
    for guest in cluster.guests:
        signals = [(signal.kind, signal.status, signal.accepted) for signal in cluster.aws.signals(guest)]
        assert signals == [("cloudformation", "success", True)]


def test_data_is_on_the_data_disks_only(cluster):
    for guest in cluster.guests:
        assert serial_under(guest, f"{MOUNT_POINT}/data/member/wal") == "data"
        assert files_beneath(guest, MOUNT_POINT) == []


def test_no_failed_unit_and_no_ordering_cycle(cluster):
    each(cluster.guests, assert_clean_boot)


def test_the_agents_polling_leaves_no_warnings_in_etcds_journal(cluster):
    journal = cluster.guests[0].journal("--unit=muster-etcd.service")
    assert "serving client traffic securely" in journal
    assert "ignoring common name" not in journal


def test_etcd_is_unprivileged_and_wants_a_client_certificate(cluster):
    guest, other = cluster.guests[:2]
    assert guest.out("ps", "-o", "user=", "-C", "etcd") == "etcd"
    process = guest.read(f"/proc/{guest.unit('muster-etcd.service', 'MainPID')}/status")
    assert all(line in process for line in ("CapPrm:\t" + "0" * 16, "NoNewPrivs:\t1", "Seccomp:\t2")), process
    url = f"https://{other.address}:2379/version"
    settings = dict(line.split("=", 1) for line in guest.read("/run/muster/etcdctl.env").split())
    curl = ("curl", "--silent", "--fail", "--cacert", settings["ETCDCTL_CACERT"], url)
    certificate = ("--cert", settings["ETCDCTL_CERT"], "--key", settings["ETCDCTL_KEY"])
    assert "etcdserver" in guest.out(*curl, *certificate)
    assert not guest.succeeds(*curl)


def test_secrets_are_in_no_log_and_no_public_file(cluster):
    for guest in cluster.guests:
        secrets = ("PRIVATE KEY", guest.instance.credentials.secret_key)
        public = guest.out("find", "/run/muster", "/var/lib/muster", MOUNT_POINT, "-type", "f",
                           "-perm", "-o=r", "-exec", "cat", "{}", "+")
        text = public + guest.journal("--output=export", "--unit=muster-*")
        assert guest.instance.id in text
        assert not [secret for secret in secrets if secret in text]


def test_up_and_a_package_upgrade_restart_nothing(cluster):
    guest = cluster.guests[0]
    before = invocations(guest, *UNITS)
    guest.run("muster", "up")
    guest.put("/tmp/muster.deb", image.package().read_bytes())
    guest.run("dpkg", "--install", "/tmp/muster.deb")
    wait_settled(guest)
    assert invocations(guest, *UNITS) == before
    assert_unchanged(cluster)


def test_restarting_the_agent_leaves_etcd_and_membership_alone(cluster):
    def restart(guest):
        before = invocations(guest, "muster-cluster.service", "muster-etcd.service")
        guest.run("systemctl", "restart", "muster-cluster.service")
        wait_settled(guest)
        after = invocations(guest, "muster-cluster.service", "muster-etcd.service")
        assert after[0] != before[0] and after[1] == before[1]
        assert guest.unit("muster-ready.target") == "active"

    each(cluster.guests, restart)
    assert_unchanged(cluster)


@pytest.mark.long
def test_rebooting_all_keeps_the_members_and_stops_in_order(cluster):
    each(cluster.guests, lambda guest: guest.reboot())
    each(cluster.guests, wait_settled)
    assert_unchanged(cluster)
    each(cluster.guests, assert_stopped_in_order)


def test_all_return_from_a_power_cut_with_the_cloud_down(cluster):
    guests, cloud = cluster.guests, cluster.aws.cloud
    etcdctl(guests[0], "put", "written", "before the cut")
    for guest in guests:
        guest.power_cut()
    cloud.down()
    try:
        each(guests, lambda guest: wait_settled(guest.start()))
        each(guests, assert_clean_boot)
        assert etcdctl(guests[2], "get", "written", "--print-value-only") == "before the cut"
    finally:
        cloud.up()
    assert_unchanged(cluster)
    for guest in guests:
        assert json.loads(guest.out("muster", "status", "--json"))["node"] == guest.instance.id
