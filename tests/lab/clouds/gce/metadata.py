"""The metadata server."""

import json
import secrets

from lab.clouds.aws import Response, Signal

from .model import PROJECT_NUMBER

ROOT = "/computeMetadata/v1/"


def _reply(status, body=""):
    return Response(status, body, {"Metadata-Flavor": "Google"})


def _items(vm):
    attributes = {"muster": vm.user_data, "created-by": vm.group and f"projects/{PROJECT_NUMBER}/{vm.group}",
                  **vm.attributes}
    return {"instance/id": vm.id, "instance/name": vm.name, "instance/network-interfaces/0/ip": vm.address,
            "instance/zone": f"projects/{vm.account}/zones/{vm.zone}",
            "instance/disks/": json.dumps([{"type": kind} for kind in ["PERSISTENT"] + ["LOCAL-SSD"] * vm.local_ssds]),
            "instance/preempted": str(vm.preempted).upper(),
            **{f"instance/attributes/{key}": value for key, value in attributes.items()}}


def _token(cloud, vm):
    token = "ya29.c." + secrets.token_urlsafe(700)
    lifetime = int(min(vm.credential_lifetime, 3599))
    vm.tokens[token] = cloud.now() + lifetime
    return json.dumps({"access_token": token, "expires_in": lifetime, "token_type": "Bearer"})


def _guest_attribute(cloud, vm, request, key):
    if vm.attributes.get("enable-guest-attributes") != "TRUE":
        return _reply(403, "Guest attributes endpoint access is disabled.")
    if request.method == "PUT":
        vm.guest_attributes[key] = request.body
        fields = json.loads(request.body)
        cloud.signals.append(Signal("gce", fields["node"], fields["status"], fields["reason"], key))
    return _reply(200, vm.guest_attributes[key]) if key in vm.guest_attributes else _reply(404, "Not Found")


def handle(cloud, request):
    vm, item = cloud.instances.get(request.instance), request.path.removeprefix(ROOT)
    if not vm or request.headers.get("metadata-flavor") != "Google" or "x-forwarded-for" in request.headers:
        return _reply(403, "<html>Missing Metadata-Flavor:Google header.</html>")
    if item.startswith("instance/guest-attributes/"):
        return _guest_attribute(cloud, vm, request, item.removeprefix("instance/guest-attributes/"))
    if request.method != "GET":
        return _reply(405)
    if item == "instance/service-accounts/default/token" and vm.role:
        return _reply(200, _token(cloud, vm))
    value = _items(vm).get(item)
    return _reply(404, "<html>Not Found</html>") if value is None else _reply(200, value)
