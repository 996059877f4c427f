"""IAM policies, as far as the templates use them. Anything beyond that is an error, never a grant."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .errors import ApiError
from .model import ACCOUNT
from lab.clouds.wire import Request

if TYPE_CHECKING:
    from .cloud import Cloud

Context = dict[str, str]

S3_ACTIONS = {"GET": "s3:GetObject", "HEAD": "s3:GetObject", "PUT": "s3:PutObject", "POST": "s3:PutObject",
              "DELETE": "s3:DeleteObject"}


def _many(value: Any) -> list[str]:
    return value if isinstance(value, list) else [value]


def _matches(patterns: Any, text: str) -> bool:
    return any(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), text)
               for pattern in _many(patterns))


@dataclass
class Policy:
    statements: list[dict[str, Any]]

    def __post_init__(self) -> None:
        for statement in self.statements:
            if (statement["Effect"] != "Allow" or set(statement.get("Condition", {})) - {"StringEquals"}
                    or set(statement) - {"Sid", "Effect", "Action", "Resource", "Condition"}):
                raise ValueError(f"the stand-in cannot evaluate {statement}")

    def allows(self, action: str, resource: str, context: Context | None = None) -> bool:
        return any(
            _matches(statement["Action"], action) and _matches(statement["Resource"], resource)
            and all((context or {}).get(key) in _many(wanted)
                    for key, wanted in statement.get("Condition", {}).get("StringEquals", {}).items())
            for statement in self.statements)


def _tagged(service: str, tags: dict[str, str]) -> Context:
    return {f"{prefix}:ResourceTag/{key}": value for key, value in tags.items() for prefix in (service, "aws")}


def _s3_needs(cloud: "Cloud", request: Request) -> list[tuple[str, str, Context]]:
    name, _, key = request.path[1:].partition("/")
    bucket, arn = cloud.s3.buckets.get(name), f"arn:aws:s3:::{name}"
    if not key and request.method == "GET":
        return [("s3:ListBucket", arn, {})]
    if request.method == "DELETE" and "uploadId" in request.query:
        return [("s3:AbortMultipartUpload", f"{arn}/{key}", {})]
    needs = [(S3_ACTIONS.get(request.method, "s3:Unknown"), f"{arn}/{key}")]
    if "if-match" in request.headers:
        needs.append(("s3:GetObject", f"{arn}/{key}"))
    if request.method in ("GET", "HEAD") and bucket and key not in bucket.objects:
        needs.append(("s3:ListBucket", arn))  # or S3 does not tell that the key is missing
    return [(action, resource, {}) for action, resource in needs]


def _needs(cloud: "Cloud", request: Request) -> list[tuple[str, str, Context]]:
    """(action, resource, context) for each permission that the request takes."""
    form = request.form
    action = f"{request.service}:{form.get('Action')}"
    if request.service == "s3":
        return _s3_needs(cloud, request)
    if action == "cloudformation:SignalResource":
        name = form.get("StackName", "")
        ids = [stack.id for stack in cloud.cloudformation.stacks if stack.name == name]
        return [(action, ids[0] if ids else name, {})]
    if request.service == "autoscaling" and form.get("AutoScalingGroupName") in cloud.autoscaling.groups:
        group = cloud.autoscaling.groups[form["AutoScalingGroupName"]]
        return [(action, group.arn, _tagged("autoscaling", group.tags))]
    if action in ("ec2:AttachVolume", "ec2:DetachVolume"):
        named = {"volume": cloud.ebs.volumes.get(form.get("VolumeId", "")),
                 "instance": cloud.instances.get(form.get("InstanceId", ""))}
        return [(action, f"arn:aws:ec2:{cloud.region}:{ACCOUNT}:{kind}/{each.id}", _tagged("ec2", each.tags))
                for kind, each in named.items() if each]
    return [(action, "*", {})]


def authorize(cloud: "Cloud", request: Request, access_key: str) -> None:
    """Raises the service's refusal if the key is that of an instance whose policy does not allow the call."""
    instance = cloud.instances.get(cloud.credentials[access_key].instance or "")
    if instance is None or instance.policy is None:
        return
    for action, resource, context in _needs(cloud, request):
        if not instance.policy.allows(action, resource, context):
            cloud.denials.append((instance.id, action, resource))
            raise ApiError(403, "UnauthorizedOperation" if request.service == "ec2" else "AccessDenied",
                           f"User: arn:aws:sts::{ACCOUNT}:assumed-role/{instance.role}/{instance.id} is not "
                           f"authorized to perform: {action} on resource: {resource}")
