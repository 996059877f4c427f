"""The records that the services share."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Optional

from lab.clouds.aws import Instance, Response

PROJECT, PROJECT_NUMBER = "acme-prod", "123456789012"
LINK = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}"


@dataclass(frozen=True)
class Grant:
    permissions: list[str]
    prefix: str = ""  # of the resources on which it holds


@dataclass
class Vm(Instance):
    """`state` is running, stopped, terminated (deleted) or one of GCE's own words. `tags` are its labels."""

    account: str = PROJECT_NUMBER  # the API serves only the default project
    name: str = ""
    zone: str = "us-central1-a"
    attributes: dict[str, str] = field(default_factory=dict)
    guest_attributes: dict[str, bytes] = field(default_factory=dict)
    group: Optional[str] = None  # its path below the project
    grants: Optional[list[Grant]] = None  # None allows everything
    scopes: bool = True  # whether it has cloud-platform
    preempted: bool = False
    local_ssds: int = 0
    termination_action: str = "STOP"

    @property
    def link(self):
        return f"{LINK}/zones/{self.zone}/instances/{self.name}"


@dataclass
class Disk:
    name: str
    zones: tuple[str, ...] = ("us-central1-a",)  # two make it regional
    labels: dict[str, str] = field(default_factory=dict)
    status: str = "READY"
    access_mode: str = "READ_WRITE_SINGLE"
    holder: Optional[Vm] = None
    device_name: str = ""
    boot: bool = False
    id: str = field(default_factory=lambda: str(secrets.randbits(63)))

    @property
    def scope(self):
        return f"zones/{self.zones[0]}" if len(self.zones) == 1 else f"regions/{self.zones[0].rpartition('-')[0]}"

    @property
    def link(self):
        return f"{LINK}/{self.scope}/disks/{self.name}"


def json_response(document, status=200):
    return Response(status, json.dumps(document), {"Content-Type": "application/json; charset=UTF-8"})


class Refusal(Exception):
    def __init__(self, status, reason, message):
        super().__init__(message)
        self.response = json_response({"error": {"code": status, "message": message, "errors": [
            {"message": message, "domain": "global", "reason": reason}]}}, status)
