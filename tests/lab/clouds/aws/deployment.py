"""A template of packaging/aws, deployed in the stand-in cloud: its bucket, groups, hooks, roles and user data."""

import re
from pathlib import Path

import yaml

from lab.clouds.aws.iam import Policy
from lab.clouds.aws.model import ACCOUNT

TEMPLATES = Path(__file__).resolve().parents[4] / "packaging/aws"


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_multi_constructor("!", lambda loader, name, node: {f"!{name}": loader.construct_scalar(node)})


class Deployment:
    """`groups`, `policies` and `user_data` are keyed by role: voter, and for swarm also worker."""

    def __init__(self, cloud, template, name="prod", bucket="acme", **parameters):
        document = yaml.load((TEMPLATES / f"{template}.yaml").read_text(), _Loader)
        self.cloud = cloud
        self.resources = document["Resources"]
        self.bucket = cloud.s3.create_bucket(bucket)
        self.store = f"s3://{bucket}/cluster"
        self.stack = cloud.cloudformation.create_stack(name, resource="Voters")
        self._values = {
            **{key: value.get("Default") for key, value in document["Parameters"].items()}, **parameters,
            "AWS::StackName": name, "AWS::StackId": self.stack.id, "AWS::Partition": "aws",
            "AWS::Region": cloud.region, "AWS::AccountId": ACCOUNT,
            "Bucket": bucket, "Bucket.Arn": f"arn:aws:s3:::{bucket}",
        }
        self.groups, self.policies, self.user_data = {}, {}, {}
        for logical_id, resource in self.resources.items():
            if resource["Type"] == "AWS::AutoScaling::AutoScalingGroup":
                self._add_group(logical_id, resource["Properties"])

    def adopt(self, instance, role="voter", **move):
        """Launches an instance in the role's group, under its policy. Returns the launch hook's Action."""
        instance.policy = self.policies[role]
        return self.groups[role].launch(instance, **move)

    def launch(self, role="voter", **fields):
        """Takes the arguments of Cloud.add_instance(). The launch hook waits for its answer."""
        instance = self.cloud.add_instance(**{"user_data": self.user_data[role], **fields})
        self.adopt(instance, role)
        return instance

    def _follow(self, reference):
        (target,) = reference.values()
        return self.resources[target.partition(".")[0]]["Properties"]

    def _resolve(self, value):
        if isinstance(value, list):
            return [self._resolve(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "!Sub" in value:
            return re.sub(r"\$\{(.+?)\}", lambda name: str(self._values[name[1]]), value["!Sub"])
        if name := value.get("!Ref") or value.get("!GetAtt"):
            return self._values[name]
        return {key: self._resolve(item) for key, item in value.items()}

    def _add_group(self, logical_id, group):
        role = logical_id.lower().removesuffix("s")
        machine = self._follow(group["LaunchTemplate"]["LaunchTemplateId"])["LaunchTemplateData"]
        iam_role = self._follow(self._follow(machine["IamInstanceProfile"]["Arn"])["Roles"][0])
        hooks = {hook["LifecycleTransition"]: hook["LifecycleHookName"]
                 for hook in group["LifecycleHookSpecificationList"]}
        tags = {tag["Key"]: tag["Value"] for tag in self._resolve(group["Tags"])}

        self.stack.other_resources.add(logical_id)
        self.user_data[role] = self._resolve(machine["UserData"]["Fn::Base64"])
        self.policies[role] = Policy([statement for policy in self._resolve(iam_role["Policies"])
                                      for statement in policy["PolicyDocument"]["Statement"]])
        self.groups[role] = self.cloud.autoscaling.create_group(
            f"{self.stack.name}-{logical_id}", launch_hook=hooks["autoscaling:EC2_INSTANCE_LAUNCHING"],
            termination_hook=hooks["autoscaling:EC2_INSTANCE_TERMINATING"],
            tags={**tags, **self.stack.tags, "aws:cloudformation:logical-id": logical_id})
