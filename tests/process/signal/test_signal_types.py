"""Each type of signal, through the real agent."""

import json
import sys

import pytest

from lab.clouds.aws import faults
from lab.local.aws import webhook
from lab.clouds.aws.moto import run_moto

CLOUDFORMATION = "#muster\n[Signal]\nType=cloudformation\n"

# Long enough for a loaded machine to reach its verdict; then the retries end.
SHORT_TIMEOUT = "[Node]\nTimeout=4s\n"


def refusal(status, code, message="no"):
    body = f"<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
    return faults.reply(status, body)


@pytest.mark.parametrize("keys, metadata_tags, asks_ec2", [
    ("Stack=prod\nResource=Group\n", False, False), ("", True, False), ("", False, True),
    ("Stack=prod\n", False, True),
])
def test_the_stack_comes_from_the_keys_else_the_metadata_else_ec2(cloud, add_node, stack, keys, metadata_tags,
                                                                  asks_ec2):
    node = add_node(CLOUDFORMATION + keys, tags=stack.tags, metadata_tags=metadata_tags).start().wait_ready()
    assert stack.verdicts == {node.vm.id: "SUCCESS"} and len(cloud.signals) == 1
    assert bool(cloud.requests_to("ec2")) == asks_ec2


def test_the_stack_is_found_in_motos_ec2(cloud, add_node, stack, tmp_path):
    with run_moto(tmp_path) as moto:
        ec2 = moto.client("ec2")
        [instance] = ec2.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1)["Instances"]
        ec2.create_tags(Resources=[instance["InstanceId"]],
                        Tags=[{"Key": key, "Value": value} for key, value in stack.tags.items()])
        moto.check_signatures(True)
        cloud.credentials[moto.credentials.access_key] = moto.credentials

        endpoint = f"[Endpoints]\nEC2={moto.url}\n"
        node = add_node(CLOUDFORMATION, endpoint, id=instance["InstanceId"], role=None)
        node.start(moto.credentials.environment).wait_ready()
    assert stack.verdicts == {node.vm.id: "SUCCESS"} and not cloud.requests_to("ec2")


def test_cloudformation_hears_the_instance_id_whatever_the_node_is_called(add_node, stack):
    node = add_node(CLOUDFORMATION + "[Node]\nId=first\n", tags=stack.tags).start().wait_ready()
    assert node.status()["node"] == "first" and stack.verdicts == {node.vm.id: "SUCCESS"}


@pytest.mark.parametrize("state", ["CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"])
def test_a_stack_that_is_not_waiting_does_not_spoil_the_boot(cloud, add_node, stack, state):
    stack.state = state
    node = add_node(CLOUDFORMATION, tags=stack.tags).start().wait_ready()
    assert f"is in {state} state" in node.log()
    node.reboot().wait_ready()
    assert len(cloud.requests_to("cloudformation")) == 1


def test_passing_refusals_are_outlasted(cloud, add_node, stack):
    for fault in (refusal(400, "Throttling"), refusal(403, "InvalidClientTokenId"), faults.reply(502)):
        cloud.inject(fault, service="cloudformation")
    cloud.inject(refusal(400, "InvalidInstanceID.NotFound"), service="ec2")
    cloud.clock_offset = 3600
    node = add_node(CLOUDFORMATION, tags=stack.tags).start().wait_ready()
    assert stack.verdicts == {node.vm.id: "SUCCESS"}


def test_a_denied_signal_is_an_error_that_names_the_permission_and_no_secret(cloud, add_node, stack):
    node = add_node(CLOUDFORMATION + SHORT_TIMEOUT, tags=stack.tags)
    keys = cloud.role_credentials(node.vm)
    message = f"not authorized\n\nThe Canonical String was\nx-amz-security-token:{keys.token}"
    cloud.inject(refusal(403, "AccessDenied", message), service="cloudformation", times=None)

    cause = node.start().wait_failed("signal")
    assert f"cloudformation:SignalResource on {stack.id}: AccessDenied: not authorized" in cause
    assert node.muster("status").returncode == 1
    public = node.public_text()
    assert not [secret for secret in (keys.secret_key, keys.token[:20], *node.vm.tokens) if secret in public]


@pytest.mark.parametrize("keys", ["Stack=gone\nResource=Group\n", "Stack=prod\nResource=Other\n"])
def test_a_target_that_does_not_exist_is_not_retried(cloud, add_node, stack, keys):
    assert "does not exist" in add_node(CLOUDFORMATION + keys).start().wait_failed("signal")
    assert len(cloud.requests_to("cloudformation")) == 1


def test_an_instance_outside_a_stack_is_told_what_to_set(add_node):
    add_node(CLOUDFORMATION).start().wait_log("without Stack= and Resource=: the instance has no tag")


def test_a_webhook_is_retried_while_that_may_help(cloud, add_node):
    for fault in (faults.reply(503), faults.reply(429), faults.drop()):
        cloud.inject(fault, service="webhook")
    node = add_node("#muster\n" + webhook(cloud)).start().wait_ready()
    assert [json.loads(request.body) for request in cloud.requests_to("webhook")] == 4 * [
        {"status": "success", "node": node.vm.id, "reason": "ready"}]


@pytest.mark.parametrize("status", [302, 401, 404])
def test_a_webhooks_refusal_is_final_and_its_url_stays_secret(cloud, add_node, status):
    url = cloud.webhook_url("hunter2?key=hunter2").replace("//", "//user:hunter2@")
    cloud.inject(faults.drop(), service="webhook")
    cloud.inject(faults.reply(status, f"Cannot POST {url}", {"Location": url}), service="webhook")
    node = add_node(f"#muster\n[Signal]\nType=webhook\nURL={url}\n").start({"MUSTER_DEBUG": "1"})

    assert f"{cloud.url} answered HTTP {status}" in node.wait_failed("signal")
    assert len(cloud.requests_to("webhook")) == 2
    assert "hunter2" not in node.public_text()


def test_a_command_gets_its_words_untouched_and_the_verdict_in_its_environment(add_node, tmp_path):
    script = tmp_path / "record it.py"
    script.write_text("import json, os, sys\n"
                      "json.dump([sys.argv[2:], dict(os.environ)], open(sys.argv[1], 'x'))\n")
    command = f'{sys.executable} "{script}" {tmp_path}/out $HOME ; "a  b" *'
    node = add_node(f"#muster\n[Signal]\nType=command\nCommand={command}\n[Node]\nTimeout=$(id)\n").start()
    assert node.process.wait(180) == 78

    words, environment = json.loads((tmp_path / "out").read_text())
    assert words == ["$HOME", ";", "a  b", "*"]
    assert (environment["MUSTER_STATUS"], environment["MUSTER_NODE"]) == ("failure", node.vm.id)
    assert environment["MUSTER_REASON"].startswith("config: user-data:6: Timeout=$(id)")


def test_a_failing_command_is_quoted_without_its_arguments_and_run_again(add_node, tmp_path):
    script = tmp_path / "notify"
    script.write_text(f'#!/bin/sh\nmkdir {tmp_path}/tried || exit 0\necho "cannot reach $1"\nexit 3\n')
    script.chmod(0o755)
    node = add_node(f"#muster\n[Signal]\nType=command\nCommand={script} token=hunter2\n").start().wait_ready()
    assert "exited with status 3: cannot reach ***" in node.log()
    assert "hunter2" not in node.public_text()
