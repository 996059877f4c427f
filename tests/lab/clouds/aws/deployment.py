"""The template of packaging/aws, deployed in the stand-in cloud: its bucket, groups, hooks, roles and user data."""

from lab.clouds.aws.iam import Policy
from lab.clouds.aws.model import ACCOUNT
from lab.clouds.aws.template import Template
from lab.drivers import ROOT

TEMPLATE = ROOT / "packaging/aws/cluster.yaml"
HOST = "muster-0123456789ab-0123456789abcdef.elb.us-east-1.amazonaws.com"


class Deployment:
    """`groups`, `policies`, `machines` and `user_data` are keyed by role: voter, and but for etcd also worker."""

    def __init__(self, cloud, engine, name="prod", bucket="acme", host=HOST, **parameters):
        self.cloud, self.host = cloud, host
        self.bucket = cloud.s3.create_bucket(bucket)
        self.store = f"s3://{bucket}/cluster"
        self.stack = cloud.cloudformation.create_stack(name, resource="Voters")
        self.template = Template(TEMPLATE, {
            "Engine": engine, "ClusterName": name, **parameters,
            "AWS::StackName": name, "AWS::StackId": self.stack.id, "AWS::Partition": "aws",
            "AWS::Region": cloud.region, "AWS::AccountId": ACCOUNT, "Voters": f"{name}-Voters",
            "Bucket": bucket, "Bucket.Arn": f"arn:aws:s3:::{bucket}", "Balancer.DNSName": host,
        })
        self.resources = self.template.resources
        self.groups, self.policies, self.machines, self.user_data = {}, {}, {}, {}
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

    def properties(self, logical_id):
        return self.resources[logical_id]["Properties"]

    def openings(self):
        """{(source, target, protocol, lowest port)} of the security groups."""
        rules = [each["Properties"] for each in self.resources.values() if each["Type"].endswith("GroupIngress")]
        rules += [{**rule, "GroupId": name} for name, each in self.resources.items()
                  for rule in each["Properties"].get("SecurityGroupIngress", [])]

        def short(name):
            return name.removesuffix("SecurityGroup").lower()

        return {(short(rule.get("SourceSecurityGroupId") or rule["CidrIp"]), short(rule["GroupId"]),
                 rule["IpProtocol"], rule.get("FromPort")) for rule in rules}

    def _add_group(self, logical_id, group):
        role = logical_id.lower().removesuffix("s")
        machine = self.machines[role] = self.properties(group["LaunchTemplate"]["LaunchTemplateId"])[
            "LaunchTemplateData"]
        iam_role = self.properties(self.properties(machine["IamInstanceProfile"]["Arn"])["Roles"][0])
        hooks = {hook["LifecycleTransition"]: hook["LifecycleHookName"]
                 for hook in group["LifecycleHookSpecificationList"]}
        tags = {tag["Key"]: tag["Value"] for tag in group["Tags"]}

        self.stack.other_resources.add(logical_id)
        self.user_data[role] = machine["UserData"]["Fn::Base64"]
        self.policies[role] = Policy([statement for policy in iam_role["Policies"]
                                      for statement in policy["PolicyDocument"]["Statement"]])
        self.groups[role] = self.cloud.autoscaling.create_group(
            f"{self.stack.name}-{logical_id}", launch_hook=hooks["autoscaling:EC2_INSTANCE_LAUNCHING"],
            termination_hook=hooks["autoscaling:EC2_INSTANCE_TERMINATING"],
            tags={**tags, **self.stack.tags, "aws:cloudformation:logical-id": logical_id})
