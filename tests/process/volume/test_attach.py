"""Attach=yes against the stand-in cloud and moto, turn by turn, with a clock that the test moves."""

import contextlib
import json
import math
import re
import shutil
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.clouds.aws import Response, faults
from lab.clouds.aws.iam import Policy
from lab.drivers import ROOT, Driver
from lab.local import render
from lab.clouds.aws.moto import run_moto

TAGS = {"pool": "etcd data=*"}
POOL = "aws:tag:pool=etcd data=*"


class Machine:
    def __init__(self, stack, directory, vm, endpoints, devices, environment):
        volumes = {f"Volume {name}": {"Device": device, "Where": f"/srv/{name}",
                                      "Attach": "no" if "/dev/" in device else "yes"}
                   for name, device in devices.items()}
        self.stack, self.vm, self.directory = stack, vm, directory
        self.config = render({"Node": {"Platform": "aws"}, **volumes}) + endpoints
        self.environment = {"RUNTIME_DIRECTORY": str(directory), "STATE_DIRECTORY": str(directory),
                            **environment}
        self.driver = None
        directory.mkdir(exist_ok=True)
        self.restart()

    def restart(self):
        if self.driver:
            self.driver.process.kill()
            self.driver.process.wait()
        self.driver = self.stack.enter_context(Driver("attach", self.config, environment=self.environment))

    def turn(self, seconds=1, volume="data"):
        self.last = self.driver.call(volume=volume, seconds=seconds)
        return self.last.action

    def turns(self, count, seconds=1):
        return [self.turn(seconds) for _ in range(count)]

    def settle(self):
        assert any(self.turn() == "keep" for _ in range(50)), self.last.reason


@pytest.fixture
def machine(cloud, tmp_path):
    with contextlib.ExitStack() as stack:
        def add(data=POOL, vm=None, endpoints=None, environment=None, **others):
            vm = vm or cloud.add_instance()
            return Machine(stack, tmp_path / vm.id, vm, endpoints or cloud.endpoints(vm),
                           {"data": data, **others}, environment or {})

        yield add


def calls(cloud, action):
    return [request.form for request in cloud.requests if request.form.get("Action") == action]


def strike(cloud, fault, action, **match):
    return cloud.inject(fault, when=lambda request: request.form.get("Action") == action, **match)


def refusal(code):
    return faults.reply(400, f"<Response><Errors><Error><Code>{code}</Code></Error></Errors></Response>")


def test_racing_vms_get_one_volume_each_and_keep_it(cloud, machine):
    cloud.ec2.page_size = 3
    decoys = [cloud.ebs.create_volume(tags=TAGS, zone="b"),
              cloud.ebs.create_volume(tags=TAGS, status="error"),
              cloud.ebs.create_volume(tags={"pool": "etcd data=other"})]
    for _ in range(6):
        cloud.ebs.create_volume(tags=TAGS)
    machines = [machine() for _ in range(6)]

    # All choose from the same listing.
    cloud.ebs.freeze_listings()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(Machine.turn, machines))
        cloud.ebs.thaw_listings()
        list(pool.map(Machine.settle, machines))
    requests = len(calls(cloud, "AttachVolume"))

    for index, each in enumerate(machines):
        volume, = cloud.ebs.held_by(each.vm)
        if index % 2:
            shutil.rmtree(each.directory / "attached")
        each.restart()
        assert (each.turn(), each.last.chosen) == ("keep", f"aws:{volume.id}")
    assert machine().turns(3, seconds=3600) == ["wait"] * 3
    assert len(calls(cloud, "AttachVolume")) == requests and not calls(cloud, "DetachVolume")
    assert not any(decoy.holder for decoy in decoys)


def test_the_loser_of_a_race_takes_another_at_once(cloud, machine):
    volumes = [cloud.ebs.create_volume(tags=TAGS) for _ in range(2)]
    rival, ours = cloud.add_instance(), machine()

    def snatch(request):
        cloud.ebs.volumes[request.form["VolumeId"]].holder = rival.id

    strike(cloud, faults.before(snatch), "AttachVolume")
    assert ours.turn() == "wait" and "VolumeInUse" in ours.last.reason
    assert ours.turns(2) == ["attach", "keep"]
    assert {volume.holder for volume in volumes} == {rival.id, ours.vm.id}


@pytest.mark.parametrize("killed", [False, True], ids=["same-process", "next-process"])
def test_a_lost_reply_and_a_stale_listing_do_not_lead_to_a_second_volume(cloud, machine, killed):
    for _ in range(8):
        cloud.ebs.create_volume(tags=TAGS)
    ours = machine()
    cloud.ebs.freeze_listings()
    strike(cloud, faults.lose_reply(), "AttachVolume")
    ours.turn()
    for _ in range(4):
        if killed:
            ours.restart()
        assert ours.turn(seconds=60) == "wait" and "VolumeInUse" in ours.last.reason
    cloud.ebs.thaw_listings()
    assert ours.turn() == "keep"
    assert len(cloud.ebs.held_by(ours.vm)) == 1


def test_a_listing_that_goes_back_in_time_does_not_either(cloud, machine):
    volume, previous, ours = cloud.ebs.create_volume(tags=TAGS), cloud.add_instance(), machine()
    assert ours.turn() == "attach"
    cloud.ebs.create_volume(tags=TAGS)
    volume.holder = previous.id
    cloud.ebs.freeze_listings()
    volume.holder = ours.vm.id
    assert ours.turns(3, seconds=5) == ["wait"] * 3
    cloud.ebs.thaw_listings()
    assert ours.turn() == "keep" and cloud.ebs.held_by(ours.vm) == [volume]


def test_a_choice_that_was_copied_in_an_image_is_ignored(cloud, machine):
    builder, copy = machine(), machine()
    cloud.ebs.create_volume(tags=TAGS)
    builder.settle()
    shutil.copytree(builder.directory / "attached", copy.directory / "attached")
    assert (copy.turn(), copy.last.chosen) == ("wait", None)


@pytest.mark.parametrize("state", ["running", "pending", "stopping", "stopped"])
def test_a_volume_is_never_taken_from_a_vm_that_is_not_gone(cloud, machine, state):
    holder = cloud.add_instance(state=state)
    volume = cloud.ebs.create_volume(holder=holder.id)
    ours = machine(f"aws:{volume.id}")
    for _ in range(3):
        holder.unlisted = 2
        assert ours.turns(3, seconds=500) == ["wait"] * 3
    assert f"attached to {holder.id}" in ours.last.reason

    strike(cloud, faults.reply(503), "DescribeInstances", times=None)
    assert ours.turns(3, seconds=3600) == ["wait"] * 3
    assert not calls(cloud, "DetachVolume")


@pytest.mark.parametrize("fate, patience", [({"state": "shutting-down"}, 60), ({"unlisted": math.inf}, 600)],
                         ids=["terminated", "long-absent"])
def test_a_volume_is_taken_from_a_vm_that_is_gone_and_a_failed_detach_is_repeated(cloud, machine, fate,
                                                                                  patience):
    holder = cloud.add_instance(**fate)
    volume, ours = cloud.ebs.create_volume(tags=TAGS, holder=holder.id), machine()
    assert [ours.turn(), ours.turn(patience - 1)] == ["wait", "wait"]
    assert not calls(cloud, "DetachVolume")

    strike(cloud, refusal("OperationNotPermitted"), "DetachVolume")
    cloud.ebs.slow = True
    assert [ours.turn(1), ours.turn(1), ours.turn(30)] == ["wait", "wait", "detach"]
    volume.attachment = "busy"
    cloud.ebs.slow = False
    assert [ours.turn(1), ours.turn(30), ours.turn(1), ours.turn(1)] == ["wait", "detach", "attach", "keep"]
    assert [form["InstanceId"] for form in calls(cloud, "DetachVolume")] == [holder.id] * 3


def test_a_late_volume_is_waited_for(cloud, machine):
    ours = machine()
    assert ours.turn(3600) == "wait" and "lists no unclaimed disk" in ours.last.reason
    volume = cloud.ebs.create_volume(tags=TAGS, status="creating")
    assert ours.turn() == "wait" and "not available yet" in ours.last.reason
    volume.status, volume.holder, volume.attachment = "available", cloud.add_instance().id, "detaching"
    assert ours.turn(3600) == "wait" and "being detached from" in ours.last.reason
    cloud.ebs.finish(volume)
    ours.vm.state = "pending"
    assert ours.turn() == "wait" and "IncorrectState" in ours.last.reason
    ours.vm.state = "running"
    assert ours.turns(2) == ["attach", "keep"]

    volume.holder = None
    assert ours.turn() == "attach" and "encryption key" in ours.last.reason


def test_a_vms_volumes_take_turns_and_free_names(cloud, machine):
    first, second = (cloud.ebs.create_volume(tags={**TAGS, "also": "yes"}) for _ in range(2))
    ours = machine(logs="aws:tag:also=yes", later="aws:/dev/xvdp")
    cloud.ebs.slow, cloud.ebs.other_devices = True, {"/dev/sdo"}
    cloud.ebs.freeze_listings()
    assert [ours.turn(), ours.turn(volume="logs")] == ["attach", "wait"]
    cloud.ebs.thaw_listings()
    assert [ours.turn(), ours.turn(volume="logs")] == ["keep", "wait"]
    cloud.ebs.finish(*cloud.ebs.held_by(ours.vm))
    assert [ours.turn(volume="logs"), ours.turn(volume="logs")] == ["attach", "keep"]
    assert {first.device, second.device} == {"/dev/sdn", "/dev/sdm"}


def test_a_pool_leaves_a_volume_to_the_section_that_names_its_slot(cloud, machine):
    ours = machine(logs="aws:/dev/xvdg")
    cloud.ebs.create_volume(tags=TAGS, holder=ours.vm.id, device="/dev/sdg")
    free = cloud.ebs.create_volume(tags=TAGS)
    ours.settle()
    assert ours.last.chosen == f"aws:{free.id}"


@pytest.mark.parametrize("fields, words", [({"zone": "b"}, "in zone us-east-1b"),
                                           ({"multi_attach": True}, "Multi-Attach")])
def test_an_unfit_volume_is_refused(cloud, machine, fields, words):
    ours = machine(f"aws:{cloud.ebs.create_volume(**fields).id}")
    assert ours.turn() == "refuse" and words in ours.last.reason
    assert not calls(cloud, "AttachVolume")


def test_other_refusals(cloud, machine):
    unknown = machine("aws:vol-0123456789abcdef0")
    assert [unknown.turn(), unknown.turn(120)] == ["wait", "refuse"]

    ours = machine()
    volumes = [cloud.ebs.create_volume(tags=TAGS, holder=ours.vm.id) for _ in range(2)]
    assert ours.turn() == "refuse" and "2 disks of this VM fit" in ours.last.reason

    for volume in volumes:
        volume.holder = None
    strike(cloud, refusal("AttachmentLimitExceeded"), "AttachVolume")
    assert ours.turn() == "refuse" and "AttachmentLimitExceeded" in ours.last.reason


def test_the_policy_in_the_manual_is_enough(cloud, machine):
    manual = (ROOT / "docs/reference/attach.md").read_text()
    policy = Policy(json.loads(re.search(r"```json\n([^`]*AttachVolume[^`]*)```", manual)[1])["Statement"])
    tags = {"cluster": "prod"}
    cloud.ebs.create_volume(tags=tags, holder=cloud.add_instance(tags=tags, state="terminated").id)
    ours = machine("aws:tag:cluster=prod", vm=cloud.add_instance(tags=tags, policy=policy))
    assert ours.turns(4, seconds=60) == ["wait", "detach", "attach", "keep"]
    assert cloud.denials == []


def relay_to(url):
    def relay(request, apply):
        headers = {name: request.headers[name] for name in ("authorization", "content-type")}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(url, request.body, headers)) as reply:
            return Response(reply.status, reply.read())

    return relay


def test_against_moto(cloud, machine, tmp_path):
    with run_moto(tmp_path) as moto:
        ec2 = moto.client("ec2")
        launched = ec2.run_instances(ImageId="ami-12345678", MinCount=3, MaxCount=3,
                                     Placement={"AvailabilityZone": "us-east-1a"})["Instances"]
        first, second, third = (each["InstanceId"] for each in launched)
        tagged = [{"ResourceType": "volume", "Tags": [{"Key": "pool", "Value": "etcd data"}]}]
        here, _ = (ec2.create_volume(AvailabilityZone=zone, Size=1, TagSpecifications=tagged)["VolumeId"]
                   for zone in ("us-east-1a", "us-east-1b"))

        def start(instance, device):
            vm = cloud.add_instance(id=instance, role=None)
            return machine(device, vm, f"[Endpoints]\nMetadata={vm.url}\nEC2={moto.url}\n",
                           moto.credentials.environment)

        def holders():
            volume, = ec2.describe_volumes(VolumeIds=[here])["Volumes"]
            return [each["InstanceId"] for each in volume["Attachments"]]

        assert start(first, "aws:tag:pool=etcd data").turns(2) == ["attach", "keep"]
        assert holders() == [first]
        by_id = start(second, f"aws:{here}")
        assert by_id.turns(2, seconds=3600) == ["wait", "wait"] and first in by_id.last.reason

        # moto frees a terminated instance's volumes at once, so the stand-in says that this one is gone.
        cloud.instances[first].state = "terminated"
        vm = cloud.add_instance(id=third, role=None)
        user = cloud.add_user()
        cloud.inject(relay_to(moto.url), service="ec2", times=None,
                     when=lambda request: request.form["Action"] != "DescribeInstances")
        heir = machine(f"aws:{here}", vm, environment=user.environment)
        assert heir.turns(4, seconds=60) == ["wait", "detach", "attach", "keep"]
        assert holders() == [third]
