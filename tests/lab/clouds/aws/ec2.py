"""EC2's query API, and its DescribeInstances."""

from typing import Callable
from xml.sax.saxutils import escape

from .errors import ApiError, xml_response
from .model import ACCOUNT, Instance
from .query import numbered, only_parameters, page, passes_filters
from lab.clouds.wire import Request, Response

STATE_CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64,
               "stopped": 80}


def _describe(instance: Instance) -> str:
    tags = "".join(f"<item><key>{escape(key)}</key><value>{escape(value)}</value></item>"
                   for key, value in instance.tags.items())
    has_address = instance.address and instance.state != "terminated"
    address = f"<privateIpAddress>{instance.address}</privateIpAddress>" if has_address else ""
    return (f"<item><instanceId>{instance.id}</instanceId><instanceState>"
            f"<code>{STATE_CODES[instance.state]}</code><name>{instance.state}</name></instanceState>"
            f"{address}<tagSet>{tags}</tagSet></item>")


def _attribute(instance: Instance, name: str) -> list[str]:
    if name.startswith("tag:"):
        return [value for key, value in instance.tags.items() if key == name.removeprefix("tag:")]
    known = {"instance-id": instance.id, "instance-state-name": instance.state,
             "private-ip-address": instance.address}
    if name not in known:
        raise ApiError(400, "InvalidParameterValue", f"The filter '{name}' is invalid")
    return [known[name]]


def _shows(instance: Instance) -> bool:
    hidden = instance.unlisted > 0
    instance.unlisted -= hidden
    return not hidden


class Ec2:
    def __init__(self, instances: dict[str, Instance]):
        self._instances = instances
        self.caller = ACCOUNT  # the account of the request that is being served
        self.page_size = 1000  # pages are cut before filtering, so a small size also gives empty ones
        # Each takes the form, and returns what goes inside <ActionResponse>.
        self.actions: dict[str, Callable[[dict[str, str]], str]] = {
            "DescribeInstances": self._describe_instances,
        }

    def handle(self, request: Request) -> Response:
        action = request.form.get("Action", "")
        if action not in self.actions or request.form.get("Version") != "2016-11-15":
            raise ApiError(400, "InvalidAction", f"The action {action} is not valid.")
        return xml_response(f'<{action}Response xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">'
                            f"{self.actions[action](request.form)}</{action}Response>")

    def _describe_instances(self, form: dict[str, str]) -> str:
        only_parameters(form, r"InstanceId\.\d+|Filter\.\d+\.(Name|Value\.\d+)|MaxResults|NextToken")
        named, token = numbered(form, "InstanceId"), None
        if named and "MaxResults" in form:
            raise ApiError(400, "InvalidParameterCombination",
                           "The parameter instancesSet cannot be used with the parameter maxResults")
        if not 5 <= int(form.get("MaxResults", 1000)) <= 1000:
            raise ApiError(400, "InvalidParameterValue", "maxResults must be between 5 and 1000")
        visible = {name: vm for name, vm in self._instances.items() if vm.account == self.caller}
        for name in named:
            if name not in visible or not _shows(self._instances[name]):
                raise ApiError(400, "InvalidInstanceID.NotFound", f"The instance ID '{name}' does not exist")

        candidates = [self._instances[name] for name in named]
        if not named:
            size = min(self.page_size, int(form.get("MaxResults", 1000)))
            candidates, token = page(list(visible.values()), form.get("NextToken"), size)
        found = [_describe(vm) for vm in candidates
                 if passes_filters(form, lambda name: _attribute(vm, name)) and (named or _shows(vm))]

        # Instances that were launched together share a reservation.
        reservations = "".join(f"<item><instancesSet>{''.join(found[i:i + 2])}</instancesSet></item>"
                               for i in range(0, len(found), 2))
        more = f"<nextToken>{token}</nextToken>" if token else ""
        return f"<reservationSet>{reservations}</reservationSet>{more}"
