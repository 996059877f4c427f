"""The template of packaging/aws: its form, its user data, and its policies in use."""

import collections
import configparser
import itertools
import os
import re
import socket
import ssl
import subprocess

import botocore.exceptions
import pytest

from lab.clouds.aws.deployment import HOST, TEMPLATE, Deployment
from lab.clouds.engines import ENGINES, ROLES, checked
from lab.local import PATIENCE, merged
from lab.local.aws import aws_nodes
from lab.local.scaling import without_volume
from lab.clouds.aws.moto import aws_client


def test_cfn_lint_finds_nothing():
    if not os.environ.get("CFN_LINT"):
        pytest.skip("cfn-lint is not installed: CFN_LINT is not set")
    result = subprocess.run([os.environ["CFN_LINT"], "--include-checks", "I", "--", TEMPLATE],
                            env={"AWS_EC2_METADATA_DISABLED": "true"}, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("engine, role", ROLES)
def test_the_user_data_is_valid_and_takes_the_users_own_settings(cloud, tmp_path, engine, role):
    deployment = Deployment(cloud, engine, **{f"{role.title()}Settings": "[Node]\nTimeout=7min"})
    shown = checked(deployment.user_data[role], tmp_path)
    assert {f"Type={engine}", f"Role={role}", "Timeout=7min", "HealthPort=8080"} <= shown


@pytest.mark.parametrize("engine", ENGINES)
def test_the_template_agrees_with_the_table_of_engines(cloud, engine):
    facts, deployment = ENGINES[engine], Deployment(cloud, engine)
    assert deployment.user_data.keys() == facts["volumes"].keys()
    for role, text in deployment.user_data.items():
        assert f"/dev/sdf\n{facts['volumes'][role]}\n\n" in text and facts["endpoint"].format(host=HOST) in text
    outputs = {name: output["Value"] for name, output in deployment.template.outputs.items()}
    assert outputs["Connect"] == facts["connect"].format(host=HOST, store=deployment.store)
    assert outputs["Endpoint"] == f"{HOST}:{facts['client_port']}"
    assert {port for source, target, protocol, port in deployment.openings()
            if (source, target, protocol) == ("worker", "voter", "tcp")} == set(facts["worker_ports"])


def test_the_balancers_name_is_one_that_kubeadm_and_aws_take(cloud):
    assert re.fullmatch(r"[a-z][a-z0-9-]{,31}", Deployment(cloud, "kubernetes").properties("Balancer")["Name"])


@pytest.mark.parametrize("role, call, key, allowed", [
    ("worker", "get_object", "cluster/roster.json", True),
    ("worker", "get_object", "cluster/secrets/workers/1.json", True),
    ("worker", "get_object", "cluster/secrets/voters/1.json", False),
    ("worker", "get_object", "cluster/secrets/snapshots/1.json", False),
    ("worker", "get_object", "cluster/snapshots/1.db", False),
    ("worker", "put_object", "reports/workers/1.txt", True),
    ("worker", "put_object", "reports/voters/1.txt", False),
    ("worker", "put_object", "cluster/roster.json", False),
    ("worker", "put_object", "cluster/secrets/workers/1.json", False),
    ("voter", "put_object", "cluster/secrets/voters/1.json", True),
    ("voter", "delete_object", "cluster/roster.json", False),
    ("voter", "put_object", "reports/voters/1.txt", True),
    ("voter", "get_object", "reports/voters/1.txt", False),
])
def test_each_role_reaches_only_its_own_objects(cloud, role, call, key, allowed):
    deployment = Deployment(cloud, "swarm")
    deployment.bucket.objects[key] = b"{}"
    s3 = aws_client("s3", cloud.url, cloud.role_credentials(deployment.launch(role)))
    try:
        getattr(s3, call)(Bucket="acme", Key=key)
    except botocore.exceptions.ClientError as error:
        assert not allowed and error.response["Error"]["Code"] == "AccessDenied"
    else:
        assert allowed


def test_a_worker_answers_its_own_hook_but_cannot_abandon_a_voter(cloud):
    deployment = Deployment(cloud, "swarm")
    voter, worker = deployment.launch("voter"), deployment.launch("worker")
    scaling = aws_client("autoscaling", cloud.url, cloud.role_credentials(worker))

    def abandon(role, instance):
        scaling.complete_lifecycle_action(AutoScalingGroupName=deployment.groups[role].name, InstanceId=instance.id,
                                          LifecycleHookName="join", LifecycleActionResult="ABANDON")

    abandon("worker", worker)
    with pytest.raises(botocore.exceptions.ClientError, match="AccessDenied"):
        abandon("voter", voter)


@pytest.fixture
def deployment(cloud):
    return Deployment(cloud, "etcd")


@pytest.fixture
def launch(cloud, deployment, tmp_path):
    """Boots a voter on the template's user data, less the volume, which needs a VM."""
    user_data = without_volume(deployment.user_data["voter"]).replace("FailureDelay=15min", "FailureDelay=1s")
    with aws_nodes(tmp_path, cloud) as add:
        def launch(extra=""):
            node = add()
            node.vm.address = node.group.address(len(node.group.nodes))
            node.vm.user_data = (f"{user_data}[Node]\nAddress={node.vm.address}\n"
                                 f"[Etcd]\nDataDirectory={node.data}\n{extra}")
            node.action = deployment.adopt(node.vm)
            return node.start()

        yield launch


def action_of(request):
    return f"{request.service}:{request.form.get('Action') or request.method}"


def only_watches(request):
    return request.service == "imds" or action_of(request) == "s3:GET"


def test_a_stack_is_created_idles_and_replaces_a_voter_under_its_policy(cloud, deployment, launch):
    nodes = [node.wait_ready() for node in [launch() for _ in range(3)]]
    assert deployment.stack.verdicts == {node.vm.id: "SUCCESS" for node in nodes}
    assert [node.action.result for node in nodes] == ["CONTINUE"] * 3
    for node in nodes:
        print("a boot:", dict(collections.Counter(action_of(r) for r in cloud.requests if r.instance == node.vm.id)))

    def idle_stretch():
        """The latest requests, if they only watch, and span a whole period of the leader's watch."""
        stretch = list(itertools.takewhile(only_watches, reversed(cloud.requests)))
        reads = [request.time for request in stretch if request.path.endswith("/roster.json")]
        return stretch if reads and reads[0] - reads[-1] > 9 else None

    idle = cloud.wait_for(idle_stretch, 2 * PATIENCE, "the nodes to do nothing but watch")
    print("three idle nodes:", dict(collections.Counter(map(action_of, idle))))

    launch().wait_ready()
    leaving = deployment.groups["voter"].terminate(nodes[0].vm)
    assert cloud.wait_for(lambda: leaving.result, 180) == "CONTINUE"
    assert len(nodes[1].etcd_members()) == 3
    assert cloud.denials == []


def test_a_client_reaches_etcd_by_the_balancers_name(launch):
    node = launch().wait_ready()
    context = ssl.create_default_context(cafile=node.data / "muster/ca.crt")
    context.load_cert_chain(node.data / "muster/member.crt", node.data / "muster/member.key")
    with context.wrap_socket(socket.create_connection((node.vm.address, 2379)), server_hostname=HOST) as link:
        assert ("DNS", HOST) in link.getpeercert()["subjectAltName"]


def test_a_failed_boot_leaves_a_report_and_fails_the_stack_under_its_policy(cloud, deployment, launch):
    node = launch("Binary=/nonexistent/etcd\n")
    assert cloud.wait_for(lambda: node.action.result, 180) == "ABANDON"
    assert deployment.stack.verdicts == {node.vm.id: "FAILURE"} and cloud.denials == []
    assert any(key.startswith("reports/") for key in deployment.bucket.objects)


def test_snapshots_are_saved_and_pruned_under_its_policy(cloud, deployment, launch):
    node = launch("SnapshotEvery=1s\nSnapshotKeep=1\n").wait_ready()
    node.wait(lambda: node.write("k", "v") or any(each.method == "DELETE" and each.applied for each in cloud.requests),
              "pruned one")
    assert cloud.denials == []
    assert not deployment.policies["voter"].allows("s3:DeleteObject", "arn:aws:s3:::acme/cluster/roster.json")


def test_a_missing_permission_stops_a_boot_and_is_named(cloud, deployment, launch):
    policy = deployment.policies["voter"]
    policy.statements = [each for each in policy.statements if each["Sid"] != "AnswerHooks"]
    launch().wait_log("autoscaling:CompleteLifecycleAction on prod-Voters: AccessDenied")
    assert cloud.denials and not cloud.signals


def sections_of(text):
    parser = configparser.ConfigParser(interpolation=None)
    parser.optionxform = str
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def test_a_swarm_forms_and_lets_a_worker_go_under_its_policies(cloud, swarms):
    deployment = Deployment(cloud, "swarm")

    def launch(role):
        vm = deployment.launch(role, address=swarms.address(len(swarms.nodes) + 1), user_data=None)
        local = {"Node": {"Platform": "aws", "Id": None}, "Volume data": None, "Signal": None}
        node = swarms.add(vm.id, **merged(sections_of(deployment.user_data[role] + cloud.endpoints(vm)), local))
        node.vm = vm
        return node.start()

    voters = [node.wait_ready() for node in [launch("voter") for _ in range(3)]]
    worker = launch("worker").wait_ready()
    assert deployment.stack.verdicts == {node.vm.id: "SUCCESS" for node in [*voters, worker]}
    leaving = deployment.groups["worker"].terminate(worker.vm)
    assert cloud.wait_for(lambda: leaving.result, 180) == "CONTINUE"
    assert worker.changes() == ["join", "leave"] and cloud.denials == []
