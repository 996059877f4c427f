"""Both services. Object storage and webhooks are those of the base class."""

import itertools
import json
import re
import secrets
import string
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from lab.clouds.aws import Cloud, Response
from lab.clouds.aws.model import Instance

PROJECT = "acme"
CREATED = "2026-01-30T23:50:00+00:00"
NETWORK_ZONES = {"fsn1": "eu-central", "nbg1": "eu-central", "hel1": "eu-central", "ash": "us-east"}
STATUS = {"stopped": "off", "shutting-down": "deleting"}


@dataclass
class Server(Instance):
    """`tags` are its labels. With `role` None it has no token."""

    account: str = PROJECT
    zone: str = "fsn1"
    networks: Optional[dict[int, str]] = None  # its address in each; by default `address`, in its project's own
    group: Optional[int] = None  # its placement group
    read_only: bool = False  # its token


@dataclass
class Volume:
    id: int
    labels: dict[str, str] = field(default_factory=dict)
    location: str = "fsn1"
    status: str = "available"
    holder: Optional[Server] = None


@dataclass
class Attachment:
    volume: Volume
    server: Server
    polls_left: int
    status: str = "running"


def answer(status, **document):
    return Response(status, json.dumps(document), {"Content-Type": "application/json"})


def refusal(status, code, message=""):
    return answer(status, error={"code": code, "message": message or code.replace("_", " "), "details": {}})


def location(name):
    return {"id": 1, "name": name, "description": name, "country": "DE", "city": name, "latitude": 50.5,
            "longitude": 12.4, "network_zone": NETWORK_ZONES[name]}


class Hetzner(Cloud):
    platform = "hetzner"
    services = ("metadata", "api", "s3", "webhook")

    def __init__(self):
        super().__init__()
        self.volumes, self.actions, self.tokens = {}, {}, {}  # a token: its project, and whether it is read-only
        self.page_size = 50
        self.allowance = 3600  # of requests; it is not refilled
        self.attach_polls = 0  # how often an attachment is reported as running
        self._ids = itertools.count(2 ** 33)
        self._files = tempfile.TemporaryDirectory()

    def close(self):
        super().close()
        self._files.cleanup()

    def add_token(self, project=PROJECT, read_only=False):
        token = "aZ" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(62))
        self.tokens[token] = (project, read_only)
        return token

    def add_instance(self, address="127.0.0.1", **fields):
        """Takes the fields of Server."""
        server = Server(str(next(self._ids)), address, **fields)
        if server.networks is None:
            server.networks = {4711 if server.account == PROJECT else 4712: address}
        server.token = self.add_token(server.account, server.read_only)
        server.token_file = Path(self._files.name) / server.id
        if server.role:
            server.token_file.write_text(server.token + "\n")
        listener = self.listen(self.address, instance=server)
        server.url, server.port = listener.url, listener.port
        with self._changed:
            self.instances[server.id] = server
        return server

    def add_volume(self, **fields):
        volume = Volume(next(self._ids), **fields)
        with self._changed:
            self.volumes[volume.id] = volume
        return volume

    def delete(self, server):
        with self._changed:
            server.state = "terminated"
            for volume in self.volumes.values():
                if volume.holder is server:
                    volume.holder = None

    def endpoints(self, instance=None, url=None):
        token_file = f"[Hetzner]\nTokenFile={instance.token_file}\n" if instance else ""
        return super().endpoints(instance, url) + f"Hetzner={url or (instance or self).url}\n" + token_file

    def _classify(self, request, owner):
        super()._classify(request, owner)
        request.service = {"hetzner": "metadata", "v1": "api"}.get(request.path.split("/")[1], request.service)

    def _serve(self, request):
        if request.service == "metadata":
            return self._metadata(self.instances[request.instance], request.path.removeprefix("/hetzner/v1/"))
        if request.service != "api":
            return super()._serve(request)
        response = self._api(request) if self.allowance > 0 else refusal(429, "rate_limit_exceeded")
        self.allowance = max(self.allowance - 1, 0)
        response.headers |= {"RateLimit-Limit": "3600", "RateLimit-Remaining": str(self.allowance),
                             "RateLimit-Reset": str(int(self.now()) + 3600 - self.allowance)}
        return response

    def _metadata(self, server, item):
        if item == "userdata":
            return Response(204) if server.user_data is None else Response(200, server.user_data)
        networks = "".join(f"- ip: {address}\n  alias_ips: []\n  interface_num: {number}\n"
                           f"  mac_address: 86:00:00:00:00:0{number}\n  network_id: {network}\n"
                           f"  network_name: net{network}\n  network: 10.0.0.0/8\n  subnet: 10.0.0.0/24\n"
                           "  gateway: 10.0.0.1\n"
                           for number, (network, address) in enumerate(server.networks.items(), 1))
        value = {"metadata/instance-id": server.id, "metadata/region": NETWORK_ZONES[server.zone],
                 "metadata/private-networks": networks or "[]\n"}.get(item)
        return Response(404, "not found") if value is None else Response(200, value)

    def _api(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.tokens:
            return refusal(401, "unauthorized", "unable to authenticate")
        project, read_only = self.tokens[token]
        if read_only and request.method != "GET":
            self.denials.append((request.instance, request.method, request.path))
            return refusal(403, "token_readonly", "the token is only allowed to perform GET requests")

        servers = {int(each.id): each for each in self.instances.values()
                   if each.account == project and each.state != "terminated"}
        kinds = {"server": (servers, self._server), "action": (self.actions, self._poll),
                 "volume": (self.volumes if project == PROJECT else {}, self._volume)}
        route = re.fullmatch(r"(GET|POST) /v1/(server|volume|action)s(?:/(\d+))?(/actions/attach)?",
                             f"{request.method} {request.path}")
        if not route or (route[1] == "POST") != bool(route[4]):
            return refusal(404, "not_found")
        records, show = kinds[route[2]]
        if not route[3]:
            return self._list(f"{route[2]}s", [show(each) for each in records.values()], request.query)
        record = records.get(int(route[3]))
        if not record:
            return refusal(404, "not_found", f"{route[2]} with ID '{route[3]}' not found")
        return self._attach(record, servers, json.loads(request.body)) if route[4] else answer(
            200, **{route[2]: show(record)})

    def _list(self, name, records, query):
        if "label_selector" in query:
            key, _, value = query["label_selector"].partition("=")
            records = [each for each in records if each["labels"].get(key) == value]
        size, page = min(int(query.get("per_page", 25)), self.page_size), int(query.get("page", 1))
        last = max(-(-len(records) // size), 1)
        return answer(200, **{name: records[(page - 1) * size:page * size]}, meta={"pagination": {
            "page": page, "per_page": size, "previous_page": page - 1 or None,
            "next_page": page + 1 if page < last else None, "last_page": last, "total_entries": len(records)}})

    def _server(self, server):
        members = [int(each.id) for each in self.instances.values()
                   if (each.group, each.account) == (server.group, server.account) and each.state != "terminated"]
        return {
            "id": int(server.id), "name": f"server-{server.id}", "created": CREATED, "labels": server.tags,
            "status": STATUS.get(server.state, server.state), "location": location(server.zone), "locked": False,
            "private_net": [{"network": network, "ip": address, "alias_ips": [], "mac_address": "86:00:00:00:00:01"}
                            for network, address in server.networks.items()],
            "volumes": [each.id for each in self.volumes.values() if each.holder is server],
            "placement_group": server.group and {"id": server.group, "name": "voters", "type": "spread",
                                                 "created": CREATED, "labels": {}, "servers": members},
        }

    def _volume(self, volume):
        return {"id": volume.id, "name": f"volume-{volume.id}", "created": CREATED, "labels": volume.labels,
                "status": volume.status, "location": location(volume.location), "size": 10, "format": None,
                "server": volume.holder and int(volume.holder.id), "protection": {"delete": False},
                "linux_device": f"/dev/disk/by-id/scsi-0HC_Volume_{volume.id}"}

    def _attach(self, volume, servers, body):
        server = servers.get(body.get("server"))
        if not server or server.zone != volume.location or body.get("automount") is not False:
            return refusal(400, "invalid_input")
        if volume.holder:
            return refusal(422, "volume_already_attached")
        if any(each.status == "running" and (each.volume is volume or each.server is server)
               for each in self.actions.values()):
            return refusal(423, "locked")
        action = Attachment(volume, server, self.attach_polls)
        action.id = next(self._ids)
        self.actions[action.id] = action
        return answer(201, action=self._action(action))

    def _poll(self, action):
        """The volume shows its server only once the action has ended, which is the harder case for a client."""
        action.polls_left -= 1
        if action.status == "running" and action.polls_left < 0:
            action.status = "error" if action.volume.holder else "success"
            action.volume.holder = action.volume.holder or action.server
        return self._action(action)

    def _action(self, action):
        ended = action.status != "running"
        return {"id": action.id, "command": "attach_volume", "status": action.status, "progress": 100 * ended,
                "started": CREATED, "finished": CREATED if ended else None,
                "resources": [{"id": action.volume.id, "type": "volume"}],
                "error": {"code": "action_failed", "message": "Action failed"} if action.status == "error" else None}
