"""What AWS says of the other VMs, and of this one's end."""

import math

import pytest

from lab.cloud import faults
from lab.drivers import FleetDriver


@pytest.fixture
def voters(cloud):
    return cloud.autoscaling.create_group("voters", termination_hook="leave")


@pytest.fixture
def own(cloud, voters):
    instance = cloud.add_instance(address="10.0.0.1")
    voters.launch(instance)
    return instance


@pytest.fixture
def fleet(cloud, own):
    with FleetDriver(cloud.endpoints(own), hook="leave") as fleet:
        yield fleet


def other(cloud, **fields):
    return cloud.add_instance(address=f"10.0.1.{len(cloud.instances)}", source="nowhere", **fields)


def test_each_state_of_an_instance_has_its_meaning(cloud, fleet):
    meanings = {"pending": "running", "running": "running", "stopping": "stopped", "stopped": "stopped",
                "shutting-down": "terminated", "terminated": "terminated"}
    expected = {other(cloud, state=state).id: meaning for state, meaning in meanings.items()}
    expected |= {other(cloud, unlisted=math.inf).id: "absent", "i-00000000": "absent", "node1": "unknown",
                 "i-am-a-name": "unknown", "i-*": "unknown"}
    assert fleet.look_up(*expected).states == expected


def test_names_that_are_no_instance_ids_cost_no_call(cloud, fleet):
    assert fleet.look_up("node1").states == {"node1": "unknown"}
    assert cloud.requests == []


def test_many_instances_are_read_over_batches_and_pages(cloud, voters, fleet):
    instances = [other(cloud) for _ in range(230)]
    for instance in instances:
        voters.launch(instance)
    voters.launch(instances[-1], into="Warmed:Running")
    cloud.ec2.page_size = cloud.autoscaling.page_size = 17
    assert fleet.look_up(*[vm.id for vm in instances]).states == {vm.id: "running" for vm in instances}
    found = fleet.discover("group").states
    assert len(found) == 231
    assert [id for id in found if found[id] != "running"] == [instances[-1].id]


@pytest.mark.parametrize("fault", [
    faults.drop(), faults.reply(500), faults.reply(200, "<html><body>Sign in</body></html>"),
    faults.reply(200, "<DescribeInstancesResponse><reservationSet>"), faults.reply(200, ""),
    faults.reply(503, "<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>"),
], ids=["dropped", "500", "a proxy's page", "cut short", "empty", "throttled"])
def test_a_fault_on_a_later_page_is_never_an_absence(cloud, own, fleet, fault):
    last = other(cloud)
    cloud.ec2.page_size = 1
    cloud.inject(fault, service="ec2", skip=1)
    assert fleet.look_up(own.id, last.id).outcome == "unknown"
    assert fleet.look_up(own.id, last.id).states[last.id] == "running"


def test_a_group_lists_its_own_instances_and_a_warm_pool_counts_as_stopped(cloud, voters, own, fleet):
    peer, warm, stranger = other(cloud), other(cloud), other(cloud)
    voters.launch(peer)
    voters.launch(warm, into="Warmed:Running")
    cloud.autoscaling.create_group("voters2").launch(stranger)
    found = fleet.discover("group")
    assert found.states == {own.id: "running", peer.id: "running", warm.id: "stopped"}
    assert found.addresses[peer.id] == peer.address


def test_a_tag_is_text_and_not_a_pattern(cloud, fleet):
    wanted = other(cloud, tags={"a&b": "x*=?"})
    other(cloud, tags={"a&b": "xyz=1"})
    assert list(fleet.discover("tag:a&b=x*=?").states) == [wanted.id]


@pytest.mark.parametrize("selector", ["group", "tag:cluster=prod"])
@pytest.mark.parametrize("listings", [1, math.inf])
def test_a_listing_without_this_vm_is_not_believed(own, fleet, selector, listings):
    own.tags["cluster"], own.unlisted = "prod", listings
    assert fleet.discover(selector).outcome == "unknown"
    own.unlisted = 0
    assert fleet.discover(selector).states == {own.id: "running"}


def test_a_tag_that_this_vm_lacks_may_select_nobody(fleet):
    found = fleet.discover("tag:cluster=old")
    assert (found.outcome, found.states) == ("ok", {})


def test_a_vm_in_no_group_cannot_list_its_group(voters, own, fleet):
    del voters.states[own.id]
    assert fleet.discover("group").error == f"no Auto Scaling group lists {own.id}"


@pytest.mark.parametrize("target, spot, expected", [
    (None, None, "ok"), ("InService", None, "ok"), ("Standby", None, "ok"), ("Detached", None, "ok"),
    ("InService", "stop", "ok"), ("InService", "hibernate", "ok"), ("SomethingNew", None, "ok"),
    ("Terminated", None, "yes"), ("Warmed:Stopped", None, "yes"), ("Warmed:Running", None, "yes"),
    ("InService", "terminate", "yes"), (None, "terminate", "yes"),
])
def test_a_notice_comes_from_the_metadata_service_alone(cloud, own, fleet, target, spot, expected):
    own.target_state, own.spot_action = target, spot
    assert fleet.outcome("notice") == expected
    assert {request.service for request in cloud.requests} == {"imds"}


@pytest.mark.parametrize("into", ["Terminated", "Warmed:Stopped", "Warmed:Running"])
def test_a_hook_is_held_and_released_once_its_action_is_there(voters, own, fleet, into):
    action = voters.terminate(own, into=into, late=True)
    assert [fleet.outcome("hold"), fleet.outcome("release")] == ["unknown", "unknown"]
    voters.begin(action)
    assert (fleet.outcome("hold"), action.heartbeats, action.result) == ("ok", 1, None)
    assert (fleet.outcome("release"), action.result) == ("ok", "CONTINUE")
    assert [fleet.outcome("hold"), fleet.outcome("release")] == ["ok", "ok"]


def test_a_release_whose_reply_was_lost_succeeds_next_time(cloud, voters, own, fleet):
    voters.terminate(own)
    cloud.inject(faults.lose_reply(), when=lambda r: r.form.get("Action") == "CompleteLifecycleAction")
    assert [fleet.outcome("release"), fleet.outcome("release")] == ["unknown", "ok"]


def test_a_misspelt_hook_is_named(cloud, voters, own):
    voters.terminate(own)
    with FleetDriver(cloud.endpoints(own), hook="laeve") as fleet:
        assert "no action waits at a hook named laeve in group voters" in fleet.call(op="release").error


def test_a_spot_notice_has_no_hook_to_wait_for(own, fleet):
    own.spot_action = "terminate"
    assert [fleet.outcome("hold"), fleet.outcome("release")] == ["ok", "ok"]


def test_without_a_hook_nothing_is_asked(cloud, own):
    with FleetDriver(cloud.endpoints(own)) as fleet:
        assert [fleet.outcome("hold"), fleet.outcome("release")] == ["ok", "ok"]
    assert cloud.requests == []
