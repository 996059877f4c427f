"""Managed disks, and the long-running operations that attach and detach them."""

import json
from dataclasses import dataclass, field
from time import monotonic
from typing import Optional

from lab.clouds.aws import Response, faults

from .model import COMPUTE, GROUP, LOCATION, Refusal, Vm, json_response, new_id


@dataclass(eq=False)
class ManagedDisk:
    name: str
    tags: dict[str, str] = field(default_factory=dict)
    zone: Optional[str] = "1"
    sku: str = "Premium_LRS"
    properties: dict = field(default_factory=dict)  # more of Azure's own
    holder: Optional[Vm] = None

    @property
    def resource(self):
        return f"{COMPUTE}/disks/{self.name}"

    def describe(self, spell):
        return {"id": spell(self.resource), "name": self.name, "location": LOCATION, "tags": self.tags,
                "sku": {"name": self.sku}, **({"zones": [self.zone]} if self.zone else {}),
                **({"managedBy": spell(self.holder.resource)} if self.holder else {}),
                "properties": {"provisioningState": "Succeeded",
                               "diskState": "Attached" if self.holder else "Unattached", **self.properties}}


@dataclass(eq=False)
class Entry:
    """A disk in a VM's model, which lists what was asked for. `plugged` says what has happened."""

    vm: Vm
    disk: ManagedDisk
    lun: int
    status: str = "updating"
    leaving: bool = False
    plugged: bool = False


@dataclass(eq=False)
class Operation:
    vm: Vm
    entries: list[Entry]
    due: float
    status: str = "InProgress"
    code: str = ""
    id: str = field(default_factory=new_id)


class Disks:
    def __init__(self, cloud):
        self.cloud = cloud
        self.all, self.entries, self.operations = [], [], []
        self.overlaps = []  # requests for a VM that was busy
        self.duration = 0.0  # of each new operation
        self.failures = {"attach": [], "detach": []}  # for the next operations: an error's code, or None to pass
        self.monitor = "Azure-AsyncOperation"  # or Location
        self.retry_after = "0"
        self.on_attached = self.on_detached = lambda entry: None

    def create(self, name, holder=None, lun=0, **fields):
        disk = ManagedDisk(name, holder=holder, **fields)
        self.all.append(disk)
        if holder:
            self.entries.append(Entry(holder, disk, lun, "succeeded", plugged=True))
        return disk

    def of(self, vm):
        return [entry for entry in self.entries if entry.vm is vm]

    def luns(self, vm):
        """{name: LUN}, once nothing on the VM is stuck or under way; else None."""
        settled = all(entry.status == "succeeded" for entry in self.of(vm))
        return {entry.disk.name: entry.lun for entry in self.of(vm)} if settled else None

    def running(self, vm):
        return [each for each in self.operations if each.vm is vm and each.status == "InProgress"]

    def model_of(self, vm):
        return [{"lun": entry.lun, "name": entry.disk.name, "toBeDetached": entry.leaving,
                 "managedDisk": {"id": entry.disk.resource}} for entry in self.of(vm)]

    def views_of(self, vm):
        return [{"name": entry.disk.name, "statuses": [{"code": f"ProvisioningState/{entry.status}"}]}
                for entry in self.of(vm)]

    def begin(self, vm, attach=(), detach=()):
        """Takes pairs of a disk and its LUN, and disks. Tests call it as an operator would."""
        with self.cloud.lock:
            leaving = [entry for entry in self.of(vm) if entry.disk in detach]
            self._check(vm, attach, len(leaving) == len(detach))
            for entry in leaving:
                entry.leaving, entry.status = True, "updating"
            coming = [Entry(vm, disk, lun) for disk, lun in attach]
            self.entries += coming
            self.operations.append(Operation(vm, leaving + coming, monotonic() + self.duration))
            return self.operations[-1]

    def _check(self, vm, attach, has_all_to_detach):
        if self.running(vm):
            self.overlaps.append(vm)
            raise Refusal(409, "Conflict", "The request failed due to conflict with a concurrent request.")
        if not has_all_to_detach:
            raise Refusal(400, "InvalidParameter", "The disk is not attached to this VM.")
        for disk, lun in attach:
            if any(entry.leaving for entry in self.of(vm)):
                raise Refusal(409, "AttachDiskWhileBeingDetached",
                              "The disk is currently being detached or the last detach operation failed.")
            if any(entry.lun == lun for entry in self.of(vm)):
                raise Refusal(400, "InvalidParameter", f"A disk at LUN {lun} already exists.")
            if disk.holder or any(entry.disk is disk for entry in self.of(vm)):
                raise Refusal(409, "OperationNotAllowed", f"Disk {disk.name} is already attached.")
            if not disk.sku.endswith("_ZRS") and (disk.zone or "") != vm.zone:
                raise Refusal(400, "BadRequest", "The disk is not in the same zone as the VM.")

    def advance(self):
        """Ends the operations that are due. Every request does this first."""
        with self.cloud.lock:
            for operation in self.operations:
                if operation.status == "InProgress" and operation.due <= monotonic():
                    codes = [self._end(entry) for entry in operation.entries]
                    operation.code = next(filter(None, codes), "")
                    operation.status = operation.vm.provisioning = "Failed" if operation.code else "Succeeded"

    def _end(self, entry):
        planned = self.failures["detach" if entry.leaving else "attach"]
        code = planned.pop(0) if planned else None
        if not entry.leaving and entry.disk.holder:
            code = "AcquireDiskLeaseFailed"
        entry.status = f"failed/{code}" if code else "succeeded"
        if entry.leaving:
            # Even a detach that fails has taken the disk from the guest.
            if entry.plugged:
                entry.plugged = False
                self.on_detached(entry)
            if not code:
                self.entries.remove(entry)
                entry.disk.holder = None if entry.disk.holder is entry.vm else entry.disk.holder
        elif not code:
            entry.disk.holder, entry.plugged = entry.vm, True
            self.on_attached(entry)
        return code

    def accept(self, request, vm):
        body, by_id = json.loads(request.body), {disk.resource.lower(): disk for disk in self.all}
        try:
            operation = self.begin(
                vm, [(by_id[item["diskId"].lower()], item["lun"]) for item in body.get("dataDisksToAttach", [])],
                [by_id[item["diskId"].lower()] for item in body.get("dataDisksToDetach", [])])
        except KeyError as missing:
            raise Refusal(404, "NotFound", f"Disk {missing} is not found.") from None
        url = (f"http://{request.headers['host']}{GROUP.partition('/resourceGroups')[0]}/providers/Microsoft.Compute"
               f"/locations/{LOCATION}/operations/{operation.id}?api-version=2025-04-01&c={'M' * 3000}")
        headers = {"Retry-After": self.retry_after, "Location": f"{url}&monitor=true"}
        return Response(202, "", {self.monitor: url, **headers})

    def poll(self, request, operation_id):
        operation = next(each for each in self.operations if each.id == operation_id)
        error = Refusal(409, operation.code, "The operation failed.").document if operation.code else {}
        status = {"InProgress": 202, "Succeeded": 200, "Failed": 409}[operation.status]
        if "monitor" in request.query:
            return json_response(error, status, **{"Retry-After": self.retry_after})
        return json_response({"status": operation.status, **error}, **{"Retry-After": self.retry_after})


def misbehave(cloud):
    """Throttles, fails and drops some of the next calls, and fails some of the next attaches. Returns the rules."""
    cloud.disks.failures["attach"] = [None, "InternalOperationError", None, "OperationPreempted"]
    return [
        cloud.inject(cloud.throttle(1), service="arm", path="/disks$", skip=1),
        cloud.inject(cloud.throttle(2), service="arm", method="POST", skip=1),
        cloud.inject(cloud.throttle(1), service="arm", path="/operations/", skip=2),
        cloud.inject(faults.reply(500), service="arm", method="POST", skip=2),
        cloud.inject(faults.lose_reply(), service="arm", method="POST", skip=3),
        cloud.inject(faults.reply(503, "<html>"), service="arm", path="/operations/", skip=3),
        cloud.inject(faults.drop(), service="arm", path="/virtualMachines/[^/]+$", skip=4),
    ]
