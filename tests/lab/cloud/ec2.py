"""EC2's DescribeInstances, by instance id."""

from xml.sax.saxutils import escape

from .errors import ApiError, xml_response
from .model import Instance
from .wire import Request, Response


def _describe(instance: Instance) -> str:
    tags = "".join(f"<item><key>{escape(key)}</key><value>{escape(value)}</value></item>"
                   for key, value in instance.tags.items())
    return (f"<item><instancesSet><item><instanceId>{instance.id}</instanceId>"
            "<instanceState><code>16</code><name>running</name></instanceState>"
            f"<privateIpAddress>{instance.address}</privateIpAddress>"
            f"<tagSet>{tags}</tagSet></item></instancesSet></item>")


class Ec2:
    def __init__(self, instances: dict[str, Instance]):
        self._instances = instances

    def handle(self, request: Request) -> Response:
        form = request.form
        if (form.get("Action"), form.get("Version")) != ("DescribeInstances", "2016-11-15"):
            raise ApiError(400, "InvalidAction", f"The action {form.get('Action')} is not valid.")
        for key in form:
            if key not in ("Action", "Version") and not key.startswith("InstanceId."):
                raise ApiError(400, "UnknownParameter", f"The parameter {key} is not recognized")
        named = [value for key, value in form.items() if key.startswith("InstanceId.")]
        wanted = named or list(self._instances)
        for name in wanted:
            if name not in self._instances:
                raise ApiError(400, "InvalidInstanceID.NotFound", f"The instance ID '{name}' does not exist")
        reservations = "".join(_describe(self._instances[name]) for name in wanted)
        return xml_response('<DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">'
                            f"<reservationSet>{reservations}</reservationSet></DescribeInstancesResponse>")
