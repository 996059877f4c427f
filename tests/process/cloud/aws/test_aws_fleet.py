"""What AWS says of the other VMs, and of this one's end."""

import math

import pytest

from lab.clouds.aws import faults
from lab.drivers import FleetDriver
from lab.clouds.aws.moto import aws_client, run_moto
from lab.wait import until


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


def test_absence_needs_a_listing_that_shows_the_asking_vm(cloud, own, fleet):
    peer = other(cloud)
    own.role = None
    with FleetDriver(cloud.endpoints(own), environment=cloud.add_user("999999999999").environment) as foreign:
        reply = foreign.look_up(peer.id)
    assert reply.outcome == "unknown" and "credentials are of this VM's account" in reply.error

    own.role, own.unlisted = "muster", 1
    assert [fleet.look_up("i-00000000").outcome for _ in range(2)] == ["unknown", "ok"]


def test_an_instance_that_is_held_at_a_termination_hook_is_ending(cloud, voters, fleet):
    meanings = {"Terminating:Wait": "ending", "Terminating:Proceed": "ending", "Terminating:Retained": "stopped",
                "Standby": "stopped", "ReplacingRootVolume:Wait": "stopped", "InService": "stopped"}
    expected = {}
    for state, meaning in meanings.items():
        voters.launch(vm := other(cloud))
        vm.state, voters.states[vm.id], expected[vm.id] = "stopped", state, meaning
    assert fleet.look_up(*expected).states == expected
    cloud.down("autoscaling")
    assert fleet.look_up(*expected).states == dict.fromkeys(expected, "stopped")


def test_a_large_account_is_searched_in_few_calls(cloud, own, fleet):
    for _ in range(999):
        last = other(cloud)
    assert fleet.look_up(last.id).states == {last.id: "running"} and len(cloud.requests_to("ec2")) == 1
    assert list(fleet.discover("group").states) == [own.id] and len(cloud.requests_to("ec2")) == 1 + 5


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
    until(lambda: fleet.look_up(own.id, last.id).outcome == "ok", "a pause to end")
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
    own.target_state, own.spot, own.spot_action = target, bool(spot), spot
    assert fleet.outcome("notice") == expected
    assert {request.service for request in cloud.requests} == {"imds"}


@pytest.mark.parametrize("spot, fault, looks", [
    (False, None, 1), (True, None, 2), (False, faults.reply(404), 2), (False, faults.reply(200, "on-dem"), 2),
])
def test_only_an_instance_that_may_be_spot_looks_for_that_notice(cloud, own, fleet, spot, fault, looks):
    own.target_state, own.spot = "InService", spot
    if fault:
        cloud.inject(fault, path="instance-life-cycle", times=None)
    assert fleet.outcome("notice") == "ok"
    before = len(cloud.requests)
    assert fleet.outcome("notice") == "ok" and len(cloud.requests) - before == looks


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


def test_an_eager_caller_that_is_throttled_is_slowed_down(cloud, own, fleet):
    throttled = "<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>"
    cloud.inject(faults.reply(503, throttled), service="ec2", times=6)
    errors = []
    until(lambda: errors.append(fleet.look_up(own.id).error) or not errors[-1], "the pauses to end")
    times = [request.time for request in cloud.requests_to("ec2")]
    assert len(errors) > len(times) == 7, "a call during a pause must fail at once, and not sleep"
    assert len(set(errors[:-1])) == 1, "an error that changes is logged again"
    for number, (earlier, later) in enumerate(zip(times, times[1:])):
        assert later - earlier >= 0.1 * 1.5 ** number / 2


def test_a_group_of_motos_is_listed_and_its_states_are_read(cloud, tmp_path):
    with run_moto(tmp_path) as moto:
        ec2, scaling = moto.client("ec2"), moto.client("autoscaling")
        ec2.create_launch_template(LaunchTemplateName="node", LaunchTemplateData={"ImageId": "ami-12345678"})
        for name, size in ("voters", 3), ("others", 51):
            scaling.create_auto_scaling_group(
                AutoScalingGroupName=name, MinSize=size, MaxSize=size, AvailabilityZones=["us-east-1a"],
                LaunchTemplate={"LaunchTemplateName": "node", "Version": "1"},
                Tags=[{"Key": "role", "Value": f"{name}*", "PropagateAtLaunch": True}])
        [voters] = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=["voters"])["AutoScalingGroups"]
        own, stopped, running = (instance["InstanceId"] for instance in voters["Instances"])
        [lone] = ec2.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1)["Instances"]
        ec2.stop_instances(InstanceIds=[stopped])
        ec2.terminate_instances(InstanceIds=[lone["InstanceId"]])
        [reservation] = ec2.describe_instances(InstanceIds=[running])["Reservations"]
        moto.check_signatures(True)

        vm = cloud.add_instance(own, role=None)
        endpoints = f"[Endpoints]\nMetadata={vm.url}\nEC2={moto.url}\nAutoScaling={moto.url}\n"
        with FleetDriver(endpoints, environment=moto.credentials.environment) as fleet:
            states = {own: "running", stopped: "stopped", running: "running"}
            found = fleet.discover("group")
            assert (found.error, found.states) == ("", states)
            assert found.addresses[running] == reservation["Instances"][0]["PrivateIpAddress"]
            assert fleet.discover("tag:role=voters*").states == states
            assert len(fleet.discover("tag:role=others*").states) == 51
            assert fleet.discover("tag:role=vot*").states == {}
            states |= {lone["InstanceId"]: "terminated", "i-0123456789abcdef0": "absent"}
            assert fleet.look_up(*states).states == states


def test_botocore_sends_the_same_hook_calls_and_reads_the_stand_ins_replies(cloud, voters, own, fleet):
    """moto has no lifecycle actions, so botocore's model of the API is the independent word on them."""
    client = aws_client("autoscaling", cloud.url, cloud.add_user())
    hook = {"AutoScalingGroupName": "voters", "LifecycleHookName": "leave", "InstanceId": own.id}
    voters.terminate(own)
    assert [fleet.outcome("hold"), fleet.outcome("release")] == ["ok", "ok"]
    ours = [request.form for request in cloud.requests_to("autoscaling")]

    voters.terminate(own)
    [member] = client.describe_auto_scaling_instances(InstanceIds=[own.id])["AutoScalingInstances"]
    client.record_lifecycle_action_heartbeat(**hook)
    client.complete_lifecycle_action(**hook, LifecycleActionResult="CONTINUE")
    assert member["LifecycleState"] == "Terminating:Wait"
    assert [request.form for request in cloud.requests_to("autoscaling")] == ours * 2
