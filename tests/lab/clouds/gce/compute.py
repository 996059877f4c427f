"""Compute Engine: instances, managed groups, disks and operations."""

import json
import re
import secrets

from .model import LINK, PROJECT, PROJECT_NUMBER, Refusal, json_response
from .query import page_of, passes_filter, select_fields

STATUS = {"running": "RUNNING", "stopped": "TERMINATED"}


class Compute:
    def __init__(self, cloud):
        self._cloud = cloud
        self._pending = {}
        self.disks = []
        self.operations = []
        self.unreachable = []  # scopes, such as zones/us-central1-b
        self.attach_polls = 0  # how often an attachment is seen running before it ends

    def add_disk(self, disk):
        self.disks.append(disk)
        return disk

    def delete(self, vm):
        vm.state = "terminated"
        for disk in self._disks_of(vm):
            disk.holder = None
        return self.record_operation(vm, "delete")

    def record_operation(self, vm, kind, status="DONE"):
        self.operations.append({"name": f"operation-{secrets.token_hex(8)}", "operationType": kind, "status": status,
                                "targetId": vm.id, "zone": f"{LINK}/zones/{vm.zone}"})
        return self.operations[-1]

    def handle(self, request, query, require):
        routes = [
            ("GET", r"aggregated/(instances)", "instances.list", self._search),
            ("GET", r"aggregated/(disks)", "disks.list", self._search),
            ("GET", r"aggregated/(operations)", "globalOperations.list", self._search),
            ("GET", r"zones/([^/]+)/instances/([^/]+)", "instances.get", self._get_instance),
            ("GET", r"zones/([^/]+)/operations/([^/]+)", "zoneOperations.get", self._get_operation),
            ("POST", r"zones/([^/]+)/instances/([^/]+)/attachDisk", "instances.attachDisk", self._attach),
            ("POST", r"(.+/instanceGroupManagers/[^/]+)/listManagedInstances", "instanceGroupManagers.get",
             self._list_group),
        ]
        if request.method == "POST" and "content-length" not in request.headers:
            raise Refusal(411, "lengthRequired", "POST requests require a Content-length header.")
        for method, path, permission, serve in routes:
            match = re.fullmatch(f"/compute/v1/projects/(?:{PROJECT}|{PROJECT_NUMBER})/{path}", request.path)
            if match and method == request.method:
                require(f"compute.{permission}", "")
                arguments = {**query, **json.loads(request.body or "{}"), "require": require}
                return json_response(select_fields(serve(arguments, *match.groups()), query.get("fields")))
        raise Refusal(404, "notFound", f"The resource '{request.path}' was not found")

    def _vms(self):
        return [vm for vm in self._cloud.instances.values()
                if vm.state != "terminated" and vm.account == PROJECT_NUMBER]

    def _vm(self, zone, name):
        for vm in self._vms():
            if vm.zone == zone and name in (vm.name, vm.id):
                return vm
        raise Refusal(404, "notFound", f"The resource '{name}' was not found")

    def _disks_of(self, vm):
        return [disk for disk in self.disks if disk.holder is vm]

    def _instance(self, vm):
        return {"id": vm.id, "name": vm.name, "zone": f"{LINK}/zones/{vm.zone}", "labels": vm.tags,
                "status": STATUS.get(vm.state, vm.state),
                "networkInterfaces": [{"ipv6Address" if ":" in vm.address else "networkIP": vm.address}],
                "scheduling": {"instanceTerminationAction": vm.termination_action},
                "disks": [{"source": disk.link, "deviceName": disk.device_name, "boot": disk.boot}
                          for disk in self._disks_of(vm)]}

    @staticmethod
    def _disk(disk):
        home = {"zone": f"{LINK}/{disk.scope}"} if len(disk.zones) == 1 else {
            "region": f"{LINK}/{disk.scope}", "replicaZones": [f"{LINK}/zones/{zone}" for zone in disk.zones]}
        return {"name": disk.name, "selfLink": disk.link, "status": disk.status, "labels": disk.labels, **home,
                "id": disk.id, "accessMode": disk.access_mode,
                **({"users": [disk.holder.link]} if disk.holder else {})}

    def _search(self, query, kind):
        if self.unreachable and query.get("returnPartialSuccess") != "true":
            raise Refusal(503, "backendError", "Some scopes are unreachable.")
        records = {"instances": [self._instance(vm) for vm in self._vms() if not vm.unlisted],
                   "disks": [self._disk(disk) for disk in self.disks], "operations": self.operations}[kind]
        page, more = page_of([each for each in records if passes_filter(each, query["filter"])], query,
                             self._cloud.page_size)
        scopes = {"zones/europe-west1-b": {"warning": {"code": "NO_RESULTS_ON_PAGE"}}}
        for record in page:
            scope = (record.get("zone") or record["region"]).removeprefix(f"{LINK}/")
            scopes.setdefault(scope, {}).setdefault(kind, []).append(record)
        scopes.update({scope: {"warning": {"code": "UNREACHABLE"}} for scope in self.unreachable})
        return {"kind": f"compute#{kind[:-1]}AggregatedList", "items": scopes, **more}

    def _get_instance(self, _, zone, name):
        return self._instance(self._vm(zone, name))

    def _list_group(self, query, group):
        members = [{"instance": vm.link, "id": vm.id, "instanceStatus": STATUS.get(vm.state, vm.state),
                    "currentAction": "VERIFYING"} for vm in self._vms() if vm.group == group and not vm.unlisted]
        unborn = {"instance": f"{LINK}/zones/us-central1-a/instances/unborn", "currentAction": "CREATING"}
        page, more = page_of([unborn, *members], query, self._cloud.page_size)
        return {"managedInstances": page, **more}

    def _attach(self, body, zone, name):
        body["require"]("compute.disks.use", "")
        vm = self._vm(zone, name)
        disk = next((each for each in self.disks if each.link.endswith("/" + body["source"])), None)
        if not disk:
            raise Refusal(404, "notFound", f"The resource '{body['source']}' was not found")
        if zone not in disk.zones or any(each.device_name == body["deviceName"] for each in self._disks_of(vm)):
            raise Refusal(400, "invalid", "The disk is in another zone, or the device name is taken.")
        if disk.holder:
            raise Refusal(400, "resourceInUseByAnotherResource", f"The disk is used by '{disk.holder.link}'")
        operation = self.record_operation(vm, "attachDisk", "RUNNING")
        self._pending[operation["name"]] = [self.attach_polls, vm, disk, body["deviceName"]]
        return operation

    def _get_operation(self, _, zone, name):
        operation = next(each for each in self.operations if each["name"] == name and each["zone"].endswith(zone))
        if name in self._pending:
            self._pending[name][0] -= 1
            if self._pending[name][0] < 0:
                self._finish(operation, *self._pending.pop(name)[1:])
        return operation

    @staticmethod
    def _finish(operation, vm, disk, device_name):
        operation["status"] = "DONE"
        if disk.holder:
            operation["error"] = {"errors": [{"code": "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
                                              "message": f"The disk is used by '{disk.holder.link}'"}]}
        else:
            disk.holder, disk.device_name = vm, device_name
