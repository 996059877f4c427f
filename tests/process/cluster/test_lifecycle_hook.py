"""Launch hooks, warm pools and wait conditions, through the real agent."""

import json
import os
import signal

import pytest

from lab.clouds.aws import Response, faults, wait_condition
from lab.local.aws import webhook
from lab.clouds.aws.moto import run_moto

# CloudFormation's section is the first, so that the order of sections cannot be what orders the signals.
SIGNALS = "#muster\n[Signal stack]\nType=cloudformation\n[Signal]\nType=lifecycle-hook\nHook=join\n"
BROKEN = "[Node]\nColour=blue\n"


@pytest.fixture
def voters(cloud, stack):
    return cloud.autoscaling.create_group("voters", launch_hook="join", termination_hook="leave", tags=stack.tags)


@pytest.fixture
def bucket(cloud):
    return cloud.s3.create_bucket("acme")


@pytest.fixture
def add_voter(add_node, bucket):
    """Its boot stays open for as long as S3 is down."""
    def add(extra=""):
        node = add_node()
        node.vm.address = node.group.address(len(node.group.nodes))
        node.vm.user_data = (f"{SIGNALS}[Cluster]\nType=etcd\nName=prod\nStore=s3://acme\nTerminationHook=leave\n"
                             f"[Node]\nAddress={node.vm.address}\n[Etcd]\nDataDirectory={node.data}\n{extra}")
        return node

    return add


def calls(cloud, action):
    return [request for request in cloud.requests_to("autoscaling") if request.form["Action"] == action]


def is_completion(request):
    return request.form.get("Action") == "CompleteLifecycleAction"


def heard(cloud):
    return [(each.kind, each.status) for each in cloud.signals]


def wait_for_polls(cloud, node, count):
    def polls():
        return sum(request.path.endswith("target-lifecycle-state") and request.instance == node.vm.id
                   for request in cloud.requests)

    wanted = polls() + count
    cloud.wait_for(lambda: polls() >= wanted)


def test_an_action_that_is_not_there_yet_is_answered_when_it_is_and_before_the_stack(cloud, voters, add_node):
    node = add_node(SIGNALS + webhook(cloud, "chat"))
    action = voters.launch(node.vm, late=True)
    node.start()
    cloud.wait_for(lambda: len(calls(cloud, "CompleteLifecycleAction")) >= 2 and cloud.signals)
    node.wait_log("no action waits at a hook named join in group voters yet")
    assert heard(cloud) == [("webhook", "success")]

    node.kill()  # a refusal was not recorded as a delivery
    voters.begin(action)
    node.start().wait_ready()
    assert heard(cloud)[1:] == [("lifecycle-hook", "success"), ("cloudformation", "success")]


def test_a_group_that_does_not_list_the_instance_yet_is_waited_for(cloud, voters, add_node):
    node = add_node(SIGNALS)
    node.vm.target_state = "InService"
    node.start().wait_log("no Auto Scaling group lists")
    action = voters.launch(node.vm)
    node.wait_ready()
    assert action.result == "CONTINUE"


def test_an_answer_whose_reply_was_lost_counts(cloud, voters, add_node):
    node = add_node(SIGNALS)
    voters.launch(node.vm)
    cloud.inject(faults.lose_reply(), when=is_completion)
    node.start().wait_ready()
    assert heard(cloud) == [("lifecycle-hook", "success"), ("cloudformation", "success")]


def test_an_instance_that_was_launched_before_its_hook_existed_is_ready(cloud, voters, add_node):
    node = add_node(SIGNALS)
    voters.launch_hook = None
    voters.launch(node.vm)
    node.start().wait_ready()
    assert heard(cloud) == [("cloudformation", "success")] and "needs no answer" in node.log()


def test_an_instance_that_the_group_has_given_up_does_not_count_for_the_stack(cloud, voters, add_node):
    node = add_node(SIGNALS)
    voters.finish(voters.launch(node.vm), "ABANDON")
    assert "Auto Scaling has stopped waiting" in node.start().wait_failed("signal")
    assert cloud.signals == []


def test_a_misspelt_hook_fails_in_bounded_time_and_is_named(cloud, voters, add_node):
    node = add_node(SIGNALS.replace("join", "jion") + "[Node]\nTimeout=4s\n")
    voters.launch(node.vm)
    assert "a hook named jion" in node.start().wait_failed("signal")
    assert cloud.signals == []


def test_a_failure_reaches_the_stack_before_the_hook_ends_the_instance(cloud, voters, add_node):
    node = add_node("#muster\n[Signal]\nType=lifecycle-hook\nHook=join\n[Signal stack]\nType=cloudformation\n" + BROKEN)
    action = voters.launch(node.vm)
    cloud.inject(faults.reply(503), service="cloudformation", times=3)
    node.start().wait_signal_step()
    assert heard(cloud) == [("cloudformation", "failure"), ("lifecycle-hook", "failure")]
    assert action.result == "ABANDON"


def test_a_failure_delay_on_any_section_keeps_the_instance_waiting(cloud, voters, add_node):
    node = add_node(SIGNALS + "[Signal stack]\nFailureDelay=1h\n" + BROKEN)
    action = voters.launch(node.vm)
    node.start()
    cloud.wait_for(lambda: action.heartbeats >= 2)
    assert action.result is None and "lifecycle-hook: it comes after cloudformation" in node.step("signal")["detail"]


def test_a_receiver_that_is_down_does_not_keep_a_failed_instance_alive(cloud, voters, add_node):
    node = add_node(SIGNALS + BROKEN + "Timeout=6s\n")
    voters.launch(node.vm)
    cloud.down("cloudformation")
    node.start().wait_signal_step()
    assert heard(cloud) == [("lifecycle-hook", "failure")]


def test_heartbeats_go_on_while_the_boot_works_and_end_with_it(cloud, voters, add_voter):
    node = add_voter()
    action = voters.launch(node.vm)
    cloud.down("s3")
    node.start()
    cloud.wait_for(lambda: action.heartbeats >= 2)
    assert action.result is None
    cloud.up()
    node.wait_ready()
    assert action.result == "CONTINUE"

    before = len(cloud.requests)
    wait_for_polls(cloud, node, 5)
    assert {request.service for request in cloud.requests[before:]} - {"s3"} == {"imds"}


def test_a_reboot_needs_no_cloud(cloud, voters, add_node):
    node = add_node(SIGNALS)
    voters.launch(node.vm)
    node.start().wait_ready()
    cloud.down()
    node.reboot().wait_log("cannot tell whether a new answer is wanted")
    assert node.status()["state"] == "ready" and len(cloud.signals) == 2


@pytest.mark.parametrize("pool", ["Warmed:Running", "Warmed:Stopped"])
def test_a_warm_instance_answers_its_hook_and_does_nothing_else_until_it_enters_service(cloud, voters, bucket,
                                                                                        add_voter, pool):
    node = add_voter()
    warming = voters.launch(node.vm, into=pool, late=True)
    node.start().wait_log("in a warm pool")
    voters.begin(warming)
    cloud.wait_for(lambda: warming.result)
    wait_for_polls(cloud, node, 2)
    status = node.status()
    assert (warming.result, status["state"], status["seconds_left"]) == ("CONTINUE", "working", None)
    assert node.step("volumes")["state"] == "pending" and not cloud.requests_to("s3") and not cloud.signals

    if pool == "Warmed:Stopped":
        node.kill()
    entering = voters.launch(node.vm)
    if pool == "Warmed:Stopped":
        node.start()
    node.wait_ready()
    assert entering.result == "CONTINUE" and "roster.json" in bucket.objects
    assert heard(cloud) == [("lifecycle-hook", "success"), ("cloudformation", "success")]


def test_time_in_a_warm_pool_does_not_count_even_if_steps_die_or_the_metadata_fails(cloud, voters, add_voter):
    node = add_voter("[Node]\nTimeout=3s\n")
    voters.launch(node.vm, into="Warmed:Running")
    node.start().wait_log("in a warm pool")
    cloud.wait_for(lambda: cloud.requests[-1].time - cloud.requests[0].time > 4)
    cloud.inject(faults.reply(500), service="imds", times=3)
    for pid in node.children():
        os.kill(pid, signal.SIGKILL)
    wait_for_polls(cloud, node, 4)
    assert not cloud.signals and node.status()["state"] == "working"

    cloud.down("s3")
    entered = cloud.requests[-1].time
    voters.launch(node.vm)
    first = cloud.wait_for_signals(1)[0]
    assert first.status == "failure" and first.time - entered >= 3


def test_a_mistake_is_signalled_only_on_entering_service(cloud, voters, add_node):
    node = add_node(SIGNALS + BROKEN)
    warming = voters.launch(node.vm, into="Warmed:Running")
    node.start()
    assert cloud.wait_for(lambda: warming.result) == "CONTINUE" and not cloud.signals
    entering = voters.launch(node.vm)
    assert cloud.wait_for(lambda: entering.result) == "ABANDON"


def test_a_target_state_that_comes_late_is_not_taken_for_service(cloud, voters, add_voter):
    node = add_voter().start()
    node.wait_log("no target state")
    voters.launch(node.vm, into="Warmed:Running")
    node.wait_log("in a warm pool")
    assert not cloud.requests_to("s3")


@pytest.mark.parametrize("pool", ["Warmed:Running", "Warmed:Stopped"])
def test_a_member_that_returns_to_the_pool_leaves_and_later_joins_and_answers_again(cloud, voters, add_voter, pool):
    first, node = add_voter(), add_voter()
    for each in first, node:
        voters.launch(each.vm)
        each.start().wait_ready()
    returning = voters.terminate(node.vm, into=pool)
    cloud.wait_for(lambda: returning.result)
    assert len(first.etcd_members()) == 1

    if pool == "Warmed:Stopped":
        node.kill()
    else:
        wait_for_polls(cloud, node, 4)
    entering = voters.launch(node.vm)
    if pool == "Warmed:Stopped":
        node.start()
    assert cloud.wait_for(lambda: entering.result, 180) == "CONTINUE"
    assert [member.get("isLearner") for member in first.etcd_members().values()] == [None, None]
    assert [each.kind for each in cloud.signals if each.node == node.vm.id] == [
        "lifecycle-hook", "cloudformation", "lifecycle-hook"]


@pytest.mark.long
def test_a_member_answers_after_a_standby_that_only_its_cluster_step_has_seen(cloud, voters, add_voter):
    node, entering = add_voter(), []
    voters.launch(node.vm)
    node.start().wait_ready()

    def standby_for_one_look(request, apply):
        """Its reply, and the two with which muster confirms a state that it does not act on."""
        if len(rule.hits) == 3:
            entering.append(voters.launch(node.vm))
        return Response(200, "Standby")

    rule = cloud.inject(standby_for_one_look, path="target-lifecycle-state", times=3)
    assert cloud.wait_for(lambda: entering and entering[0].result, 180) == "CONTINUE"


def test_leaving_standby_gets_an_answer_of_its_own(cloud, voters, add_node):
    node = add_node(SIGNALS)
    voters.launch(node.vm)
    node.start().wait_ready()
    node.vm.target_state = voters.states[node.vm.id] = "Standby"
    wait_for_polls(cloud, node, 4)  # one look at this state takes three
    entering = voters.launch(node.vm)
    assert cloud.wait_for(lambda: entering.result) == "CONTINUE"
    node.wait_ready()


@pytest.mark.parametrize("extra, status, reason", [("", "success", "ready"), (BROKEN, "failure", "Colour")])
def test_a_wait_condition_gets_the_verdict_without_credentials(cloud, add_node, extra, status, reason):
    cloud.inject(faults.reply(503), service="wait-condition")
    node = add_node(f"#muster\n[Signal]\nType=wait-condition\nURL={cloud.wait_condition_url()}\n{extra}", role=None)
    node.start().wait_signal_step()
    [sent] = cloud.signals
    assert (sent.node, sent.status) == (node.vm.id, status) and reason in sent.reason


def test_a_url_that_botocore_presigned_takes_the_verdict_in_moto(add_node, tmp_path):
    with run_moto(tmp_path) as moto:
        s3, handle = moto.client("s3"), {"Bucket": "handles", "Key": "arn:aws:cloudformation:stack/prod/Handle"}
        s3.create_bucket(Bucket="handles")
        url = s3.generate_presigned_url("put_object", handle)
        node = add_node(f"#muster\n[Signal]\nType=wait-condition\nURL={url}\n").start().wait_ready()
        stored = json.load(s3.get_object(**handle)["Body"])
    assert stored == {"Status": "SUCCESS", "UniqueId": node.vm.id, "Reason": "ready", "Data": node.vm.id}


def test_a_refused_handle_fails_at_once_and_stays_secret(cloud, add_node):
    node = add_node(f"#muster\n[Signal]\nType=wait-condition\nURL={cloud.wait_condition_url()}x\n")
    assert "HTTP 403, SignatureDoesNotMatch" in node.start().wait_failed("signal")
    assert len(cloud.requests_to("wait-condition")) == 1 and wait_condition.SIGNATURE not in node.public_text()


@pytest.mark.parametrize("text, cause", [
    ("Type=lifecycle-hook", "needs Hook="), ("Type=lifecycle-hook\nHook=a b", "letters, digits"),
    ("Type=lifecycle-hook\nHook=a\n[Node]\nPlatform=none", "needs AWS"), ("Type=wait-condition", "needs URL="),
    ("Type=cloudformation\nHook=a", "belongs to Type=lifecycle-hook"),
    ("Type=lifecycle-hook\nHook=a\n[Cluster]\nType=etcd\nName=a\nTerminationHook=a", "cannot be the same"),
])
def test_a_mistake_is_found_offline(mistake_in, text, cause):
    assert cause in mistake_in(f"[Signal]\n{text}\n")
