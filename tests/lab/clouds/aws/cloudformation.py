"""CloudFormation's SignalResource."""

import uuid
from dataclasses import dataclass, field
from typing import Callable

from .errors import ApiError, xml_response
from .model import ACCOUNT, Signal
from lab.clouds.wire import Request, Response

WAITING = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS")


@dataclass
class Stack:
    name: str
    id: str
    resource: str
    state: str = "CREATE_IN_PROGRESS"  # only a test changes it
    verdicts: dict[str, str] = field(default_factory=dict)  # UniqueId: SUCCESS or FAILURE
    other_resources: set[str] = field(default_factory=set)

    @property
    def tags(self) -> dict[str, str]:
        """What CloudFormation puts on the resource's instances."""
        return {
            "aws:cloudformation:stack-name": self.name,
            "aws:cloudformation:stack-id": self.id,
            "aws:cloudformation:logical-id": self.resource,
        }


def _invalid(message: str) -> ApiError:
    return ApiError(400, "ValidationError", message)


class CloudFormation:
    def __init__(self, region: str, record: Callable[[Signal], None]):
        self._region, self._record = region, record
        self.stacks: list[Stack] = []

    def create_stack(self, name: str, resource: str = "Group", state: str = "CREATE_IN_PROGRESS") -> Stack:
        arn = f"arn:aws:cloudformation:{self._region}:{ACCOUNT}:stack/{name}/{uuid.uuid4()}"
        self.stacks.append(Stack(name, arn, resource, state))
        return self.stacks[-1]

    def handle(self, request: Request) -> Response:
        form = request.form
        if (form.get("Action"), form.get("Version")) != ("SignalResource", "2010-05-15"):
            raise ApiError(400, "InvalidAction", f"Could not find operation {form.get('Action')}")
        name, resource, node, status = (
            form.get(key, "") for key in ("StackName", "LogicalResourceId", "UniqueId", "Status"))
        if not (name and resource and 1 <= len(node) <= 64 and status in ("SUCCESS", "FAILURE")):
            raise _invalid("1 validation error detected: a parameter failed to satisfy its constraint")

        stack = next((stack for stack in self.stacks if name in (stack.name, stack.id)), None)
        if stack is None:
            raise _invalid(f"Stack with id {name} does not exist")
        if resource not in {stack.resource, *stack.other_resources}:
            raise _invalid(f"Resource {resource} does not exist for stack {stack.name}")

        refusal = None
        if stack.state not in WAITING:
            refusal = f"Stack {stack.id} is in {stack.state} state and cannot be signaled"
        elif node in stack.verdicts and (stack.verdicts[node], status) != ("SUCCESS", "FAILURE"):
            refusal = (f"Signal with ID {node} for resource {resource} already exists. "
                       "Signals may only be updated with a FAILURE status.")
        target = f"{stack.name}/{resource}"
        self._record(Signal("cloudformation", node, status.lower(), target=target, accepted=not refusal))
        if refusal:
            raise _invalid(refusal)
        stack.verdicts[node] = status
        return xml_response(
            '<SignalResourceResponse xmlns="http://cloudformation.amazonaws.com/doc/2010-05-15/">'
            f"<ResponseMetadata><RequestId>{uuid.uuid4()}</RequestId></ResponseMetadata>"
            "</SignalResourceResponse>")
