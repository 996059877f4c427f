"""A node gives one verdict, and a true one, whatever is killed, lost or mistyped."""

import contextlib
import json
import os
import shutil
import signal

import pytest

from lab.clouds.aws import faults
from lab.local.aws import webhook

CLOUDFORMATION = "[Signal]\nType=cloudformation\n"
MISTAKE = "[Node]\nTimeot=5min\n"


@pytest.fixture
def add_node(add_node, stack):
    return lambda text, **fields: add_node("#muster\n" + text, tags=stack.tags, **fields)


def planned(node):
    rows = json.loads(node.muster("plan", "--json").stdout)["steps"]
    return {row["name"]: row["action"] for row in rows if row["step"] == "signal"}


@pytest.mark.parametrize("arrives", [False, True], ids=["before-it-arrives", "after-it-arrives"])
@pytest.mark.parametrize("first, then, status", [("", MISTAKE, "success"), (MISTAKE, "", "failure")],
                         ids=["success", "failure"])
def test_a_power_cut_while_sending_cannot_change_the_verdict(cloud, add_node, arrives, first, then, status):
    node = add_node(webhook(cloud) + first)
    cut = faults.after if arrives else faults.before
    cloud.inject(cut(lambda request: node.send(signal.SIGKILL), deliver=False), service="webhook")
    assert node.start().process.wait(180) == -signal.SIGKILL

    node.vm.user_data = "#muster\n" + webhook(cloud) + then
    node.start().wait_signal_step()
    before, after = cloud.requests_to("webhook")
    assert before.body == after.body and node.verdicts() == [status] * (1 + arrives)


@pytest.mark.parametrize("service, path", [("ec2", ""), ("imds", "credentials"), ("cloudformation", "")])
def test_a_step_that_is_killed_carries_on(cloud, add_node, stack, service, path):
    node = add_node(CLOUDFORMATION)

    def kill_steps(request):
        for pid in node.children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    cloud.inject(faults.after(kill_steps, deliver=False), service=service, path=path)
    node.start().wait_ready()
    assert "the signal step was killed" in node.log()
    assert [each.status for each in cloud.signals if each.accepted] == ["success"]


def test_a_lost_reply_counts_once(cloud, add_node):
    cloud.inject(faults.lose_reply(), service="cloudformation")
    add_node(CLOUDFORMATION).start().wait_ready()
    assert [(each.status, each.accepted) for each in cloud.signals] == [("success", True), ("success", False)]


def test_a_delivered_verdict_is_never_sent_again_and_that_needs_no_network(cloud, add_node):
    node = add_node(CLOUDFORMATION + webhook(cloud, "chat")).start().wait_ready()
    assert planned(node) == {"": "none", "chat": "none"}
    cloud.down()
    cloud.requests.clear()
    node.reboot().wait_ready()
    assert {request.service for request in cloud.requests} == {"imds"}
    assert node.verdicts() == ["success", "success"]


def test_another_nodes_record_is_inert(cloud, add_node):
    original = add_node(webhook(cloud) + MISTAKE).start()
    original.process.wait(180)
    copy = add_node(webhook(cloud))
    shutil.copytree(original.state, copy.state)
    copy.start().wait_ready()
    assert (original.verdicts(), copy.verdicts()) == (["failure"], ["success"])


def test_a_damaged_record_sends_nothing(cloud, add_node):
    node = add_node(webhook(cloud)).start().wait_ready()
    (node.state / "verdict.json").write_text('{"format": 1, "no')
    assert "verdict.json is damaged" in node.reboot().wait_failed("signal")
    assert node.verdicts() == ["success"]


def test_sections_are_independent_and_only_the_unserved_are_resent(cloud, add_node):
    outage = cloud.inject(faults.reply(503), path="/webhook/down", times=None)
    node = add_node(webhook(cloud, "a", "down") + "[Signal b]\nType=command\nCommand=/no/such/program\n"
                    + webhook(cloud, "c", "up")).start()
    cloud.wait_for(lambda: len(outage.hits) >= 3)
    assert [each.target for each in cloud.signals] == ["up"]
    assert planned(node) == {"a": "send", "b": "send", "c": "none"}

    node.kill()
    outage.remove()
    assert "command b: cannot find the program" in node.start().wait_failed("signal")
    assert [each.target for each in cloud.signals] == ["up", "down"]


@pytest.mark.parametrize("mistake, cause", [
    (MISTAKE, "Timeout"), ("[Volume data]\nWhere=/data\n", "Device"), ("[Clutser]\nType=etcd\n", "Cluster"),
    ("no equals sign\n", "user-data:4"), ("[Signal b]\nType=webhok\n", "webhook"),
    ("URL=http://stray.test/\n", "URL="), ("Stack=${AWS::StackName}\n", "Stack="),
])
def test_a_mistake_anywhere_is_signalled(cloud, add_node, stack, mistake, cause):
    node = add_node(CLOUDFORMATION + mistake + webhook(cloud, "chat")).start()
    assert node.process.wait(180) == 78
    assert stack.verdicts == {node.vm.id: "FAILURE"} and node.verdicts() == ["failure", "failure"]
    assert cloud.signals[1].reason.startswith("config: user-data:") and cause in cloud.signals[1].reason


def test_a_verdict_that_nobody_could_hear_is_not_kept(cloud, add_node):
    node = add_node("[Signal]\nType=webhook\n").start()
    assert node.process.wait(180) == 78
    node.vm.user_data = "#muster\n" + webhook(cloud)
    assert node.start().wait_ready().verdicts() == ["success"]


def test_a_failed_step_is_signalled_long_before_the_deadline(cloud, add_node, stack, tmp_path):
    blank = tmp_path / "disk.img"
    blank.write_bytes(bytes(4 << 20))
    volume = f"[Volume data]\nDevice={blank}\nWhere={tmp_path}/mount\nFormat=never\n"
    node = add_node(CLOUDFORMATION + volume + "[Node]\nTimeout=10h\n").start()
    assert "failure sent by cloudformation: volumes: " in node.wait_signal_step()["detail"]
    node.wait_log("failure sent by")
    assert node.log().count("failure sent by") == 1
    assert node.verdicts() == ["failure"] and stack.verdicts == {node.vm.id: "FAILURE"}
    assert node.status()["signal"]["reason"] == "volumes: " + node.step("volumes")["detail"]


def test_a_step_that_hangs_is_signalled_at_the_deadline(cloud, add_node, tmp_path):
    cloud.inject(faults.Hang(), service="s3", times=None)
    node = add_node(webhook(cloud) + "[Node]\nTimeout=4s\n[Cluster]\nType=etcd\nName=prod\nStore=s3://acme\n"
                    f"[Etcd]\nDataDirectory={tmp_path}/data\n").start()
    [verdict] = cloud.wait_for_signals(1)
    assert verdict.status == "failure" and ": timed out after 4s: " in verdict.reason
    assert node.wait_signal_step()["state"] == "done"
