"""packaging/aws/terraform, applied to moto. It must make what the template makes, on which the scenarios run."""

import base64
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from lab.clouds.aws.deployment import TEMPLATE, Deployment
from lab.clouds.aws.moto import run_moto
from lab.clouds.engines import ENGINES, checked
from lab.clouds.tofu import run_tofu

pytestmark = pytest.mark.long

PROVIDER = """
provider "aws" {
  s3_use_path_style       = true
  skip_metadata_api_check = true
}
"""


@pytest.fixture
def moto(tmp_path):
    with run_moto(tmp_path) as moto:
        yield moto


@pytest.fixture
def tofu(moto, tmp_path, engine):
    if not os.environ.get("TOFU_AWS_PLUGINS"):
        pytest.skip("the AWS provider is not installed: TOFU_AWS_PLUGINS is not set")
    module = shutil.copytree(TEMPLATE.with_name("terraform"), tmp_path / "aws/terraform")
    shutil.copy(TEMPLATE.parents[1] / "engines.json", tmp_path)
    run_tofu(module, "fmt", "-check", "-diff", "-recursive")
    (module / "provider.tf").write_text(PROVIDER)

    ec2 = moto.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnets = [ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{number}.0/24", AvailabilityZone=f"us-east-1{zone}")
               ["Subnet"]["SubnetId"] for number, zone in enumerate("abc")]
    (module / "terraform.tfvars.json").write_text(json.dumps({
        "engine": engine, "name": "prod", "subnet_ids": subnets, "admin_cidr": "10.0.0.0/16",
        "image_id": ec2.register_image(Name="muster")["ImageId"],
        "key_name": ec2.create_key_pair(KeyName="admin")["KeyName"]}))

    # As the proxy, moto also gets the requests for which the provider makes up a host name.
    environment = {**moto.credentials.environment, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
                   "AWS_ENDPOINT_URL": moto.url, "HTTP_PROXY": moto.url, "HTTPS_PROXY": moto.url}
    # An installed provider is hashed for every command, and this one has 1.3 GB.
    [program] = Path(os.environ["TOFU_AWS_PLUGINS"]).glob("**/terraform-provider-aws*")
    (module / ".terraformrc").write_text(
        'provider_installation {\n  dev_overrides {\n'
        f'    "registry.terraform.io/hashicorp/aws" = "{program.parent}"\n  }}\n}}\n')
    run_tofu(module, "get")
    return lambda *words: run_tofu(module, *words, **environment)


def state(directory):
    return json.loads((directory / "aws/terraform/terraform.tfstate").read_text())


def grants(statements):
    def many(value):
        return sorted(value) if isinstance(value, list) else [value]

    return {each["Sid"]: (many(each["Action"]), many(each["Resource"])) for each in statements}


def openings(ec2, names):
    return {(names.get(source, source), names[group["GroupId"]], rule["IpProtocol"],
             rule["FromPort"] if rule["IpProtocol"] in ("tcp", "udp") else None)
            for group in ec2.describe_security_groups(GroupIds=list(names))["SecurityGroups"]
            for rule in group["IpPermissions"]
            for source in [*(each["GroupId"] for each in rule["UserIdGroupPairs"]),
                           *(each["CidrIp"] for each in rule["IpRanges"])]}


@pytest.mark.parametrize("engine", ENGINES)
def test_it_makes_what_the_template_makes_and_destroys_it(moto, tofu, cloud, tmp_path, engine):
    tofu("apply", "-auto-approve", "-parallelism=40")
    outputs = {name: each["value"] for name, each in state(tmp_path)["outputs"].items()}
    ec2, scaling = moto.client("ec2"), moto.client("autoscaling")
    twin = Deployment(cloud, engine, bucket=outputs["store"].split("/")[2], host=outputs["endpoint"].split(":")[0],
                      AdminCidr="10.0.0.0/16")

    assert [outputs[name] for name in ("endpoint", "connect")] == [
        twin.template.outputs[name]["Value"] for name in ("Endpoint", "Connect")]
    assert openings(ec2, {key: name for name, key in outputs["security_groups"].items()}) == twin.openings()
    groups = {group["AutoScalingGroupName"]: group
              for group in scaling.describe_auto_scaling_groups()["AutoScalingGroups"]}
    assert len(groups) == len(twin.groups)

    for role in twin.groups:
        name, wanted = outputs[f"{role}_group"], twin.properties(f"{role.title()}s")
        assert len(groups[name]["AvailabilityZones"]) == 3 and groups[name]["HealthCheckType"] == "EC2"
        assert len(groups[name]["Instances"]) == wanted["DesiredCapacity"]
        assert len(groups[name]["TargetGroupARNs"]) == len(wanted.get("TargetGroupARNs", []))
        hooks = scaling.describe_lifecycle_hooks(AutoScalingGroupName=name)["LifecycleHooks"]
        assert [hook for hook in wanted["LifecycleHookSpecificationList"]
                if not any(hook.items() <= each.items() for each in hooks)] == []

        machine = ec2.describe_launch_template_versions(
            LaunchTemplateId=groups[name]["LaunchTemplate"]["LaunchTemplateId"])["LaunchTemplateVersions"][0][
            "LaunchTemplateData"]
        assert bool(machine.get("DisableApiStop")) == (role == "voter")
        without_stack = re.sub(r"\[Signal stack\]\n(.+\n)+", "", twin.user_data[role])
        assert checked(base64.b64decode(machine["UserData"]).decode(), tmp_path) == checked(without_stack, tmp_path)

        policy = moto.client("iam").get_role_policy(RoleName=outputs["roles"][role], PolicyName="muster")
        own, expected = grants(policy["PolicyDocument"]["Statement"]), grants(twin.policies[role].statements)
        del expected["SignalTheStack"]
        arn = re.sub(r"autoScalingGroup:[^:]+", "autoScalingGroup:*", groups[name]["AutoScalingGroupARN"])
        assert own == {**expected, "AnswerHooks": (expected["AnswerHooks"][0], [arn])}

    tofu("destroy", "-auto-approve", "-parallelism=40", "-refresh=false")
    assert scaling.describe_auto_scaling_groups()["AutoScalingGroups"] == []
