"""GCE's metadata server, guest attributes and knowledge of other VMs, against the stand-in."""

import base64
import contextlib
import json
import math
import time

import pytest

from lab.local.checks import assert_one_cluster
from lab.clouds.aws import faults
from lab.drivers import FleetDriver
from lab.clouds.gce import Gcp, Grant
from lab.clouds.gce.deployment import Deployment, GceVoters
from lab.clouds.gce.model import Refusal
from lab.local.aws import webhook
from lab.local.scaling import writing_client
from lab.wait import until

GOOGLE = {"Metadata-Flavor": "Google"}
GROUP = "zones/us-central1-a/instanceGroupManagers/voters"
SIGNAL = "#muster\n[Signal]\nType=gce\n"
ATTRIBUTES_ON = {"enable-guest-attributes": "TRUE"}


@pytest.fixture
def cloud():
    with Gcp() as cloud:
        yield cloud


@pytest.fixture
def fleet_of(cloud):
    with contextlib.ExitStack() as stack:
        yield lambda vm: stack.enter_context(FleetDriver(cloud.endpoints(vm), platform="gce"))


def refuse(status, reason, headers=None):
    return faults.reply(status, Refusal(status, reason, "Refused.").response.body, headers)


def assert_succeeded(node):
    node.wait_signal_step()
    verdict = json.loads(node.vm.guest_attributes["muster/verdict"])
    assert (verdict["status"], verdict["node"]) == ("success", node.vm.id)


@pytest.mark.parametrize("own, attributes", [
    (SIGNAL, {"user-data": "#muster\n[Broken"}),
    (None, {"user-data": SIGNAL}),
    (None, {"user-data": base64.b64encode(SIGNAL.encode()), "user-data-encoding": "base64"}),
])
def test_the_configuration_comes_from_our_key_or_else_from_cloud_inits(add_node, own, attributes):
    assert_succeeded(add_node(own, attributes={**ATTRIBUTES_ON, **attributes}).start())


@pytest.mark.parametrize("attributes, cause", [
    ({"muster": "Type=gce\n"}, "must start with the line #muster"),
    ({"user-data": "#muster\n", "user-data-encoding": "base64"}, "not base64"),
])
def test_a_faulty_key_is_a_failure_and_not_an_empty_configuration(add_node, attributes, cause):
    assert cause in add_node(attributes=attributes).start().wait_failed("config")


@pytest.mark.parametrize("fault, path", [
    (faults.reply(404, "<html>Not Found</html>"), "attributes/muster"),
    (faults.reply(503, "#muster\n", GOOGLE), "attributes/muster"),
    (faults.reply(200, "#muster\n"), "attributes/muster"),
    (faults.reply(200, "#muster\n" + "#" * (256 << 10), GOOGLE), "attributes/muster"),
    (faults.reply(200, "<html>Starting</html>", GOOGLE), "instance/id"),
    (faults.reply(200, "projects/1/zones", GOOGLE), "instance/zone"),
    (faults.reply(429, "", GOOGLE), "guest-attributes"),
    (faults.reply(200, "", GOOGLE), "guest-attributes"),
])
def test_a_reply_that_is_no_answer_is_asked_for_again(cloud, add_node, fault, path):
    rule = cloud.inject(fault, path=path, times=2)
    assert_succeeded(add_node(SIGNAL, attributes=ATTRIBUTES_ON).start())
    assert len(rule.hits) == 2


def test_a_failure_reaches_the_guest_attribute_with_its_cause(add_node):
    node = add_node(SIGNAL + "[Cluster]\nTpye=etcd\n", attributes=ATTRIBUTES_ON).start()
    node.wait_signal_step()
    verdict = json.loads(node.vm.guest_attributes["muster/verdict"])
    assert verdict["status"] == "failure" and "Tpye" in verdict["reason"]


def test_guest_attributes_that_are_off_are_named(add_node):
    assert "enable-guest-attributes=TRUE" in add_node(SIGNAL).start().wait_failed("signal")


def test_another_platform_sends_nothing_to_the_metadata_server(cloud, add_node):
    node = add_node(image_config="[Node]\nPlatform=none\n[Signal gce]\nType=gce\n" + webhook(cloud)).start()
    assert "Type=gce needs GCE" in node.wait_failed("config")
    node.wait_signal_step()
    assert [each.status for each in cloud.signals] == ["failure"] and cloud.requests_to("metadata") == []


def test_only_a_recorded_deletion_is_proof_that_a_vm_is_gone(cloud, fleet_of):
    launch = Deployment(cloud).launch
    expected = {launch(state=state).id: seen for state, seen in [
        ("running", "running"), ("REPAIRING", "running"), ("NEW_WORD", "running"), ("stopped", "stopped"),
        ("SUSPENDED", "stopped"), ("terminated", "absent")]}
    deleted, survived, spared, halted = (launch() for _ in range(4))
    cloud.compute.delete(deleted)
    cloud.compute.delete(survived)["error"] = {"errors": [{"code": "INTERNAL_ERROR"}]}
    cloud.compute.record_operation(spared, "delete")
    cloud.compute.record_operation(halted, "stop")
    halted.unlisted = math.inf
    expected |= {deleted.id: "terminated", survived.id: "absent", spared.id: "running", halted.id: "absent",
                 "i-0abc": "unknown", "1) OR (id = 2": "unknown", **{str(n): "absent" for n in range(1, 60)}}

    cloud.page_size = 2
    assert fleet_of(launch()).look_up(*expected).states == expected
    assert cloud.denials == []


def test_without_the_record_of_operations_a_deleted_vm_is_merely_absent(cloud, fleet_of):
    deleted = cloud.add_instance()
    cloud.compute.delete(deleted)
    fleet = fleet_of(cloud.add_instance(grants=[Grant(["compute.instances.list"])]))
    assert fleet.look_up(deleted.id).states == {deleted.id: "absent"}


def test_a_listing_that_may_have_gaps_proves_nothing(cloud, fleet_of):
    own, other = cloud.add_instance(group=GROUP), cloud.add_instance(zone="us-central1-b")
    fleet = fleet_of(own)
    cloud.compute.unreachable = ["zones/us-central10-a"]
    assert fleet.look_up(other.id).states == {other.id: "running"}
    cloud.compute.unreachable = ["zones/us-central1-b"]
    assert "zones/us-central1-b did not answer" in fleet.look_up(other.id).error
    cloud.compute.unreachable = []

    for body in ("{}", "[]", "<html>", json.dumps({"kind": "compute#instanceAggregatedList"})):
        cloud.inject(faults.reply(200, body), service="compute")
        assert fleet.look_up(other.id).outcome == "unknown"
    cloud.page_size = 1
    cloud.inject(faults.reply(503), when=lambda request: "pageToken" in request.target)
    assert fleet.look_up(other.id).outcome == "unknown"

    own.unlisted = math.inf
    assert fleet.look_up(other.id).outcome == fleet.discover("group").outcome == "unknown"


def test_peers_are_found_by_group_and_by_label(cloud, fleet_of):
    labels = {"cluster": "prod"}
    members = [cloud.add_instance(f"10.0.0.{n}", group=GROUP, tags=labels) for n in (1, 2, 3)]
    members.append(cloud.add_instance("fd20::4", group=GROUP, tags=labels))
    loner = cloud.add_instance("10.0.0.4", tags=labels, zone="us-central1-f")
    cloud.add_instance(tags=labels, zone="europe-west1-c")
    cloud.add_instance(group=GROUP + "-2", tags={"cluster": "prod-2"})
    cloud.page_size = 2

    fleet = fleet_of(members[0])
    assert fleet.discover("group").addresses == {vm.id: vm.address for vm in members}
    assert fleet.discover("tag:cluster=prod").addresses == {vm.id: vm.address for vm in [*members, loner]}
    assert "lower-case" in fleet.discover('tag:cluster=a" OR name = "b').error
    alone = fleet_of(loner).discover("group")
    assert alone.outcome == "refused" and "no managed instance group" in alone.error


@pytest.mark.parametrize("fields, outcome", [
    ({"group": GROUP}, "yes"), ({"termination_action": "DELETE"}, "yes"), ({"termination_action": "STOP"}, "ok"),
    ({"attributes": {"created-by": "some tool"}}, "ok"),
])
def test_preemption_is_notice_unless_the_vm_will_only_be_stopped(cloud, fleet_of, fields, outcome):
    vm = cloud.add_instance(**fields)
    fleet = fleet_of(vm)
    assert fleet.outcome("notice") == "ok" and cloud.requests_to("compute") == []
    vm.preempted = True
    assert [fleet.outcome("notice") for _ in range(3)] == [outcome] * 3
    assert len(cloud.requests_to("compute")) <= 1


@pytest.mark.parametrize("fields, outcome, cause", [
    ({"grants": []}, "unknown", f"compute.instanceGroupManagers.get on {GROUP}: HTTP 403"),
    ({"scopes": False}, "unknown", "give it the cloud-platform scope"),
    ({"role": None}, "refused", "has no service account"),
])
def test_a_missing_permission_is_named(cloud, fleet_of, fields, outcome, cause):
    reply = fleet_of(cloud.add_instance(group=GROUP, **fields)).discover("group")
    assert reply.outcome == outcome and cause in reply.error


def test_a_token_is_kept_until_it_is_refused_and_outlasts_the_token_service(cloud, fleet_of):
    vm = cloud.add_instance()
    fleet = fleet_of(vm)
    assert [fleet.look_up(vm.id).outcome for _ in range(3)] == ["ok"] * 3 and len(vm.tokens) == 1

    vm.tokens.clear()
    cloud.inject(faults.reply(200, '{"access_token": "a\\r\\nb: c", "expires_in": 99}', GOOGLE), path="token")
    assert "not a token" in fleet.look_up(vm.id).error

    # A host that is too slow to ask in the second half of a token's life tries again with a longer one.
    failing = False
    outage = cloud.inject(faults.reply(503, "", GOOGLE), path="token", times=None, when=lambda _: failing)
    for lifetime in (4, 16, 64):
        failing, vm.credential_lifetime, fleet = False, lifetime, fleet_of(vm)
        expiry, hits = time.monotonic() + lifetime, len(outage.hits)
        assert fleet.look_up(vm.id).outcome == "ok"
        failing = True
        while len(outage.hits) == hits:
            time.sleep(0.1)
            reply = fleet.look_up(vm.id)
        if time.monotonic() < expiry:
            break
    assert reply.outcome == "ok"


def test_throttling_is_no_refusal_and_retry_after_is_kept_to(cloud, fleet_of):
    vm = cloud.add_instance()
    fleet = fleet_of(vm)
    for fault, least in ((refuse(403, "rateLimitExceeded"), 0.25), (refuse(429, "", {"Retry-After": "1"}), 1)):
        rule = cloud.inject(fault, service="compute")
        assert fleet.look_up(vm.id).outcome == "unknown"
        until(lambda: fleet.look_up(vm.id).outcome == "ok", "the pause to end")
        assert cloud.requests[-1].time - rule.hits[0].time >= least

    rule = cloud.inject(refuse(503, "backendError", {"Retry-After": "600"}), service="compute")
    fleet.look_up(vm.id)
    assert "asked for a pause" in fleet.look_up(vm.id).error and cloud.requests[-1] is rule.hits[0]


@pytest.mark.long
@pytest.mark.parametrize("disk_has_wwn", [True, False])
def test_a_roll_in_which_each_new_vm_gets_the_old_ones_disk_and_address(cloud, tmp_path, disk_has_wwn):
    with GceVoters(tmp_path, cloud) as voters:
        first = voters.form(3)
        with writing_client(voters):
            for old in first:
                member, new = old.member_id(), voters.recreate(old)
                if not disk_has_wwn:  # which makes its data a copy, as another serial number does
                    (old.data / "disk-serial").write_text(f"vol-{new.name}")
                old.data.rename(new.data)
                voters.succeed(new)
                assert (new.member_id() == member) == (new.set_aside() == []) == disk_has_wwn
        assert_one_cluster(voters, voters.live())
