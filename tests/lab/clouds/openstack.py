"""A stand-in for OpenStack: Nova's metadata service, config drives, and a Heat wait condition handle."""

import json
import secrets
import uuid

from lab.clouds.aws import Cloud, Response, Signal
from lab.clouds.seed import make_seed

HANDLE = "/v1/0123abcd/stacks/prod/4f0e2c1a/resources/handle/signal"


def files_of(vm):
    meta_data = {"uuid": vm.id, "name": "voter", "availability_zone": "nova", "launch_index": 0, "devices": []}
    files = {"meta_data.json": json.dumps(meta_data), "user_data": vm.user_data}
    return {f"openstack/{version}/{name}": content for version in ("2012-08-10", "2018-08-27", "latest")
            for name, content in files.items() if content is not None}


def config_drive(image, vm, kind="cloud-localds"):
    return make_seed(image, files_of(vm), kind, label="config-2")


class OpenStack(Cloud):
    platform = "openstack"
    services = ("metadata", "heat", "webhook")

    def __init__(self):
        super().__init__()
        self.token = "gAAAAAB" + secrets.token_urlsafe(130)
        self.handle = {}  # what Heat counts: the last signal for each id

    def add_instance(self, **fields):
        return super().add_instance(str(uuid.uuid4()), **fields)

    def heat_section(self, url=None):
        return f"[Signal]\nType=heat\nURL={url or self.url}{HANDLE}\nToken={self.token}\n"

    def _classify(self, request, owner):
        request.service = {"v1": "heat", "webhook": "webhook"}.get(request.path.split("/")[1], "metadata")
        request.instance = owner and owner.id

    def _serve(self, request):
        if request.service == "webhook":
            return super()._serve(request)
        if request.service == "heat":
            return self._signal(request)
        content = files_of(self.instances[request.instance]).get(request.path[1:])
        return Response(404, "<html>404 Not Found</html>") if content is None else Response(200, content)

    def _signal(self, request):
        if request.headers.get("x-auth-token") != self.token:
            return Response(401, "The request you have made requires authentication.")
        if (request.method, request.path, request.headers.get("content-type")) != ("POST", HANDLE, "application/json"):
            return Response(404)
        fields = {"status": "SUCCESS", "reason": "", "data": None, "id": len(self.handle) + 1,
                  **json.loads(request.body)}
        if len(fields) != 4 or fields["status"] not in ("SUCCESS", "FAILURE"):
            return Response(400, "Metadata format invalid")
        self.handle[str(fields["id"])] = fields
        self.signals.append(Signal("heat", str(fields["id"]), fields["status"].lower(), fields["reason"]))
        return Response(200, "null")
