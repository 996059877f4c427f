"""The records that Azure's services share."""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any, Optional

from lab.clouds.aws import Response

GROUP = "/subscriptions/8d10da13-8125-4ba9-a717-bf7490507b3d/resourceGroups/Acme(prod)"
COMPUTE = f"{GROUP}/providers/Microsoft.Compute"
LOCATION = "westeurope"


def new_id() -> str:
    return str(uuid.uuid4())


def json_response(document: Any, status: int = 200, **headers: str) -> Response:
    return Response(status, json.dumps(document), {"Content-Type": "application/json", **headers})


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str = ""):
        super().__init__(f"{code}: {message}")
        self.status, self.code, self.message = status, code, message

    @property
    def document(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": self.message}}


@dataclass(eq=False)
class Identity:
    name: str = "voters"
    grants: Optional[list[tuple[str, str]]] = None  # action and scope; None allows everything
    client_id: str = field(default_factory=new_id)

    @property
    def resource(self) -> str:
        return f"{GROUP}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{self.name}"

    def may(self, action: str, resource: str) -> bool:
        return self.grants is None or any(
            granted.lower() == action.lower() and f"{resource}/".lower().startswith(f"{scope}/".lower())
            for granted, scope in self.grants)


@dataclass(eq=False)
class ScaleSet:
    name: str
    mode: str = "Flexible"

    @property
    def resource(self) -> str:
        return f"{COMPUTE}/virtualMachineScaleSets/{self.name}"


@dataclass(eq=False)
class Vm:
    """Every field may be changed while the cloud runs."""

    number: int
    address: str = "127.0.0.1"
    user_data: bytes | str | None = None
    scale_set: Optional[ScaleSet] = None
    identities: list[Identity] = field(default_factory=lambda: [Identity()])
    tags: dict[str, str] = field(default_factory=dict)
    state: str = "running"  # a power state, or deleting; a VM that is terminated is listed nowhere
    provisioning: str = "Succeeded"
    zone: str = "1"
    eviction_policy: str = ""
    second_address: Optional[str] = None  # of another interface, which is listed first
    id: str = field(default_factory=new_id)
    group: str = GROUP  # Resource Manager serves only the default one
    incarnation: int = 1  # of its goal state
    url: str = ""
    port: int = 0

    @property
    def uniform(self) -> bool:
        return self.scale_set is not None and self.scale_set.mode == "Uniform"

    @property
    def name(self) -> str:
        return f"{self.scale_set.name}_{self.number}" if self.scale_set else f"vm{self.number}"

    @property
    def resource(self) -> str:
        if self.scale_set and self.uniform:
            return f"{self.scale_set.resource}/virtualMachines/{self.number}".replace(GROUP, self.group)
        return f"{COMPUTE}/virtualMachines/{self.name}".replace(GROUP, self.group)

    @property
    def kind(self) -> str:
        return f"Microsoft.Compute/{'virtualMachineScaleSets/' if self.uniform else ''}virtualMachines"
