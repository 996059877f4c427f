"""Peers, instance state and Scheduled Events on the stand-in Azure, under the shipped roles."""

import contextlib
import json
import uuid

import pytest

from lab.clouds.azure import GROUP, AzureCloud, Deployment, Identity, ScaleSet
from lab.clouds.azure.nodes import AzureFleetDriver
from lab.clouds.aws import faults


@pytest.fixture
def cloud():
    with AzureCloud() as cloud:
        yield cloud


@pytest.fixture
def fleet(cloud):
    with contextlib.ExitStack() as stack:
        yield lambda vm: stack.enter_context(AzureFleetDriver(cloud, vm))


@pytest.mark.parametrize("mode", ["Uniform", "Flexible"])
def test_a_scale_set_gives_its_vms_with_their_primary_addresses(cloud, fleet, mode):
    deployment = Deployment(cloud, mode)
    states = {"running": "running", "starting": "running", "stopped": "stopped", "deallocating": "stopped",
              "deleting": "terminated"}
    vms = [deployment.launch(state=state, provisioning="Creating", address=f"10.0.0.{number}",
                             second_address=f"10.9.0.{number}") for number, state in enumerate(states, 4)]
    cloud.add_instance(scale_set=ScaleSet("other", mode))
    cloud.add_instance()

    found = fleet(vms[0]).discover("group")
    assert found.states == {vm.id: states[vm.state] for vm in vms}, found.error
    assert found.addresses == {vm.id: vm.address for vm in vms}
    assert cloud.denials == []


def test_ids_and_tags_are_found_anywhere_in_the_resource_group(cloud, fleet):
    own = Deployment(cloud).launch()
    others = [cloud.add_instance(scale_set=scale_set, state=state, tags={"Cluster": "a=b"}, address=f"10.0.0.{number}")
              for number, (scale_set, state) in enumerate([
                  (None, "deallocated"), (ScaleSet("uniform", "Uniform"), "running"), (ScaleSet("flex"), "deleting")])]
    cloud.add_instance(tags={"Cluster": "A=B"})
    deleted = cloud.add_instance(state="terminated")
    states = dict(zip((vm.id for vm in others), ("stopped", "running", "terminated")))

    driver = fleet(own)
    assert driver.look_up(*states, deleted.id, "node1").states == {**states, deleted.id: "absent", "node1": "unknown"}
    tagged = driver.discover("tag:cluster=a=b")
    assert (tagged.states, tagged.addresses) == (states, {vm.id: vm.address for vm in others})
    assert cloud.denials == []
    assert sum("oauth2" in request.path for request in cloud.requests) == 1


@pytest.mark.parametrize("mode", ["Uniform", "Flexible"])
@pytest.mark.parametrize("hidden_in", [None, ScaleSet("hidden", "Uniform")], ids=["lone", "in a set"])
def test_a_vm_that_the_role_hides_is_not_absent(cloud, fleet, mode, hidden_in):
    own, hidden = Deployment(cloud, mode).launch(), cloud.add_instance(scale_set=hidden_in)
    [identity] = own.identities
    narrowed = "virtualMachineScaleSets/" if hidden_in else "Compute/virtualMachines/"
    identity.grants = [(action, scope) for action, wide in identity.grants
                       for scope in ([own.resource, own.scale_set.resource] if narrowed in action else [wide])]
    driver = fleet(own)
    assert driver.look_up(own.id).states == {own.id: "running"}
    reply = driver.look_up(hidden.id)
    assert reply.outcome == "unknown" and "must cover the whole resource group" in reply.error


def test_asking_who_is_gone_reads_no_single_vm(cloud, fleet):
    """Each VM has its own small allowance of reads, which all callers share."""
    deployment = Deployment(cloud)
    vms = [deployment.launch(state=state) for state in ("running", "deallocated", "deleting", "terminated")]
    reply = fleet(vms[0]).call(op="look_up", ids=[vm.id for vm in vms], ignore_power=True)
    assert list(reply.states.values()) == ["running", "running", "terminated", "absent"]
    assert not [request for request in cloud.requests_to("arm") for vm in vms if request.path.endswith(vm.name)]


def test_a_lone_vm_has_no_group(cloud, fleet):
    reply = fleet(cloud.add_instance()).discover("group")
    assert reply.outcome == "refused" and "in no scale set" in reply.error


@pytest.mark.parametrize("fault, cause", [
    (faults.reply(500), "HTTP 500"),
    (faults.reply(404, "<html>"), "HTTP 404"),
    (faults.drop(), "virtualMachines/read on"),
    (faults.reply(200, "<html>"), "not a JSON object"),
    (faults.reply(200, "{}"), "not a list"),
    (faults.reply(200, '{"value": []}'), "does not show this VM"),
    (faults.reply(200, '{"value": [{"id": "/x", "properties": {}}]}'), "without its ids"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_page_that_fails_never_makes_a_vm_absent(cloud, fleet, fault, cause):
    *_, wanted, own = [cloud.add_instance() for _ in range(4)]
    driver = fleet(own)
    cloud.inject(fault, service="arm", when=lambda request: "skiptoken" in request.target)
    failed = driver.look_up(wanted.id)
    assert failed.outcome == "unknown" and cause in failed.error
    assert driver.look_up(wanted.id).states == {wanted.id: "running"}


def test_a_list_stays_on_its_host(cloud, fleet):
    vm = cloud.add_instance()
    with AzureCloud() as other:
        page = json.dumps({"value": [], "nextLink": f"{other.url}/subscriptions/more"})
        cloud.inject(faults.reply(200, page), service="arm", times=None)
        assert "link leads to" in fleet(vm).look_up(vm.id).error
        assert other.requests == []


def test_a_missing_permission_names_the_action_and_the_resource(cloud, fleet):
    vm = cloud.add_instance(identities=[Identity(grants=[])])
    error = fleet(vm).look_up(str(uuid.uuid4())).error
    assert f"Microsoft.Compute/virtualMachines/read on {GROUP}/" in error and "AuthorizationFailed" in error


def test_an_unknown_cloud_gets_its_token_for_the_given_address(cloud, fleet):
    cloud.metadata.environment = "AzureStack"
    vm = cloud.add_instance()
    fleet(vm).look_up(vm.id)
    assert {resource for _, resource in cloud.tokens.values()} == {f"{vm.url}/"}


@pytest.mark.parametrize("kind, policy, notice", [
    ("Terminate", "", "yes"), ("Preempt", "Delete", "yes"), ("Preempt", "Deallocate", "ok"), ("Reboot", "", "ok"),
    ("Redeploy", "", "ok"), ("Freeze", "", "ok"),
])
def test_only_this_vms_end_is_a_notice_and_only_that_is_acknowledged(cloud, fleet, kind, policy, notice):
    own, neighbour = cloud.add_instance(eviction_policy=policy), cloud.add_instance()
    driver, foreign = fleet(own), cloud.metadata.schedule("Terminate", neighbour)
    assert driver.outcome("notice") == "ok"

    event = cloud.metadata.schedule(kind, own)
    assert (driver.outcome("notice"), driver.outcome("hold"), event["EventStatus"]) == (notice, "ok", "Scheduled")
    assert driver.outcome("release") == "ok"
    assert (event["EventStatus"] == "Started") == (notice == "yes")
    assert (driver.outcome("notice"), foreign["EventStatus"]) == (notice, "Scheduled")
    assert cloud.requests_to("arm") == []


def test_an_event_that_ends_other_vms_too_is_not_acknowledged(cloud, fleet):
    vms = [cloud.add_instance() for _ in range(2)]
    driver, event = fleet(vms[0]), cloud.metadata.schedule("Terminate", *vms)
    assert (driver.outcome("notice"), driver.outcome("release"), event["EventStatus"]) == ("yes", "ok", "Scheduled")


def test_a_faulty_list_of_events_does_not_call_a_notice_off(cloud, fleet):
    vm = cloud.add_instance()
    driver = fleet(vm)
    cloud.metadata.schedule("Terminate", vm)
    for fault in (faults.reply(500, '{"Events": []}'), faults.reply(200, "{}"), faults.reply(200, "")):
        cloud.inject(fault, path="scheduledevents")
        assert driver.outcome("notice") == "unknown"
    cloud.inject(faults.reply(500), path="scheduledevents", method="POST")
    assert [driver.outcome("release") for _ in range(2)] == ["unknown", "ok"]


def test_a_silent_event_service_is_left_alone_for_a_while(cloud, fleet):
    driver = fleet(cloud.add_instance())
    rule = cloud.inject(faults.Hang(), path="scheduledevents", times=None)
    assert [driver.outcome("notice") for _ in range(2)] == ["unknown"] * 2
    assert len(rule.hits) == 1
