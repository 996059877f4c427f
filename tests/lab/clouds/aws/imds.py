"""The EC2 instance metadata service, with tokens required (IMDSv2)."""

import json
import secrets
import time
from typing import TYPE_CHECKING

from .model import Instance
from lab.clouds.wire import Request, Response

if TYPE_CHECKING:
    from .cloud import Cloud


def _error(status: int, title: str) -> Response:
    page = f"<html><body><h1>{status} - {title}</h1></body></html>"
    return Response(status, page, {"Content-Type": "text/html"})


def _timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class Imds:
    def __init__(self, cloud: "Cloud"):
        self._cloud = cloud

    def handle(self, request: Request) -> Response:
        instance = self._cloud.instances.get(request.instance or "")
        if instance is None:
            return _error(403, "Forbidden")
        item = request.path.removeprefix("/latest/")
        if item == "api/token":
            return self._issue_token(instance, request)
        if instance.tokens.get(request.headers.get("x-aws-ec2-metadata-token", ""), 0) < self._cloud.now():
            return _error(401, "Unauthorized")
        if request.method not in ("GET", "HEAD"):
            return _error(405, "Method Not Allowed")
        value = self._lookup(instance, item)
        if value is None:
            return _error(404, "Not Found")
        kind = "application/octet-stream" if item == "user-data" else "text/plain"
        return Response(200, value, {"Content-Type": kind})

    def _issue_token(self, instance: Instance, request: Request) -> Response:
        ttl = request.headers.get("x-aws-ec2-metadata-token-ttl-seconds", "")
        if request.method != "PUT":
            return _error(405, "Method Not Allowed")
        if "x-forwarded-for" in request.headers:
            return _error(403, "Forbidden")
        if not ttl.isdigit() or not 1 <= int(ttl) <= 21600:
            return _error(400, "Bad Request")
        token = secrets.token_urlsafe(40) + "=="
        instance.tokens[token] = self._cloud.now() + int(ttl)
        return Response(200, token, {"X-aws-ec2-metadata-token-ttl-seconds": ttl})

    def _lookup(self, instance: Instance, item: str) -> bytes | str | None:
        region = self._cloud.region
        if instance.role and item == f"meta-data/iam/security-credentials/{instance.role}":
            return self._credentials(instance)
        if instance.metadata_tags and item.startswith("meta-data/tags/instance"):
            key = item.removeprefix("meta-data/tags/instance").lstrip("/")
            return instance.tags.get(key) if key else "\n".join(instance.tags)
        zone = region + instance.zone
        document = {
            "accountId": instance.account, "architecture": "x86_64", "availabilityZone": zone,
            "billingProducts": None, "imageId": "ami-0123456789abcdef0", "instanceId": instance.id,
            "instanceType": "m7i.large", "kernelId": None, "pendingTime": "2024-01-01T00:00:00Z",
            "privateIp": instance.address, "ramdiskId": None, "region": region, "version": "2017-09-30",
        }
        return {
            "dynamic/instance-identity/document": json.dumps(document, indent=2),
            "meta-data/instance-id": instance.id,
            "meta-data/instance-life-cycle": "spot" if instance.spot else "on-demand",
            "meta-data/local-ipv4": instance.address,
            "meta-data/placement/region": region,
            "meta-data/placement/availability-zone": zone,
            "meta-data/services/domain": "amazonaws.com",
            "meta-data/services/partition": "aws",
            "meta-data/iam/security-credentials/": instance.role,
            "meta-data/autoscaling/target-lifecycle-state": instance.target_state,
            "meta-data/spot/instance-action": instance.spot_action and json.dumps(
                {"action": instance.spot_action, "time": _timestamp(self._cloud.now() + 120)}),
            "user-data": instance.user_data,
        }.get(item)

    def _credentials(self, instance: Instance) -> str:
        credentials = self._cloud.role_credentials(instance)
        return json.dumps({
            "Code": "Success", "LastUpdated": _timestamp(self._cloud.now()), "Type": "AWS-HMAC",
            "AccessKeyId": credentials.access_key, "SecretAccessKey": credentials.secret_key,
            "Token": credentials.token, "Expiration": _timestamp(credentials.expires),
        }, indent=2)
