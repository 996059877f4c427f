"""What a VM's host serves: instance metadata, tokens, Scheduled Events and the wire server."""

import base64
import json
from xml.etree import ElementTree

from lab.clouds.aws import Response, Signal

from .model import LOCATION, json_response, new_id

VERSIONS = {"instance": "2021-08-01", "identity/oauth2/token": "2018-02-01", "scheduledevents": "2020-07-01"}


def _refuse(description, error="invalid_request"):
    return json_response({"error": error, "error_description": description}, 400)


class Metadata:
    def __init__(self, cloud):
        self.cloud = cloud
        self.events = []  # every VM sees them all
        self.environment = "AZUREPUBLICCLOUD"

    def schedule(self, kind, *vms):
        """Returns the event, whose EventStatus becomes Started once anyone acknowledges it."""
        self.events.append({
            "EventId": new_id().upper(), "EventType": kind, "ResourceType": "VirtualMachine",
            "Resources": [vm.name for vm in vms], "EventStatus": "Scheduled", "EventSource": "User",
            "NotBefore": "Mon, 11 Apr 2033 22:26:58 GMT", "Description": "", "DurationInSeconds": -1})
        return self.events[-1]

    def handle(self, request):
        item, query = request.path.removeprefix("/metadata/"), request.query
        if request.headers.get("metadata") != "true" or "x-forwarded-for" in request.headers:
            return _refuse("Required metadata header not specified", "bad_request_102")
        if item not in VERSIONS:
            return json_response({"error": "Not found"}, 404)
        if query.get("api-version") != VERSIONS[item]:
            return _refuse("api-version is invalid")
        vm = self.cloud.vms[request.instance]
        if item == "instance":
            return json_response(self._instance(vm))
        return self._events(request) if item == "scheduledevents" else self._token(vm, query)

    def _instance(self, vm):
        data = vm.user_data.encode() if isinstance(vm.user_data, str) else vm.user_data or b""
        return {
            "compute": {
                "azEnvironment": self.environment, "vmId": vm.id, "name": vm.name, "resourceId": vm.resource,
                "location": LOCATION, "zone": vm.zone, "evictionPolicy": vm.eviction_policy, "customData": "",
                "userData": base64.b64encode(data).decode(),
                "storageProfile": {"dataDisks": [
                    {"lun": str(entry.lun), "name": entry.disk.name, "managedDisk": {"id": entry.disk.resource}}
                    for entry in self.cloud.disks.entries if entry.vm is vm and entry.plugged]},
                "vmScaleSetName": vm.scale_set.name if vm.scale_set else "",
                "virtualMachineScaleSet": {"id": vm.scale_set.resource if vm.scale_set and not vm.uniform else ""},
            },
            "network": {"interface": [
                {"ipv4": {"ipAddress": [{"privateIpAddress": address, "publicIpAddress": ""}]},
                 "ipv6": {"ipAddress": []}} for address in (vm.second_address, vm.address) if address]},
        }

    def _token(self, vm, query):
        fitting = [identity for identity in vm.identities
                   if query.get("client_id", identity.client_id) == identity.client_id
                   and query.get("msi_res_id", identity.resource) == identity.resource]
        if len(fitting) != 1:
            return _refuse("Multiple user assigned identities exist" if fitting else "Identity not found")
        return json_response({
            "access_token": self.cloud.issue_token(fitting[0], query["resource"]), "token_type": "Bearer",
            "expires_in": "86400", "expires_on": str(int(self.cloud.now()) + 3600), "resource": query["resource"]})

    def _events(self, request):
        if request.method == "GET":
            return json_response({"DocumentIncarnation": len(self.events), "Events": self.events})
        by_id = {event["EventId"]: event for event in self.events}
        for start in json.loads(request.body)["StartRequests"]:
            by_id[start["EventId"]].update(EventStatus="Started", NotBefore="")
        return Response(200)


def wire_server(request, vm, record):
    container, role = f"c-{vm.id}", f"{vm.id[:8]}._{vm.name}"
    if request.headers.get("x-ms-version") != "2012-11-30":
        return Response(400)
    if (request.method, request.target) == ("GET", "/machine?comp=goalstate"):
        return Response(200, "\r\n".join([
            '<?xml version="1.0" encoding="utf-8"?>', "<GoalState><Version>2012-11-30</Version>",
            f"<Incarnation>{vm.incarnation}</Incarnation><Machine><ExpectedState>Started</ExpectedState></Machine>",
            f"<Container><ContainerId>{container}</ContainerId><RoleInstanceList><RoleInstance>",
            f"<InstanceId>{role}</InstanceId><State>Started</State>",
            "</RoleInstance></RoleInstanceList></Container></GoalState>"]))
    if (request.method, request.target) != ("POST", "/machine?comp=health") or \
            not request.headers.get("content-type", "").startswith("text/xml"):
        return Response(400)

    report = ElementTree.fromstring(request.body)
    health = report.find("Container/RoleInstanceList/Role/Health")
    if report.findtext("GoalStateIncarnation") != str(vm.incarnation):
        return Response(410)
    status = {("Ready", None): "success", ("NotReady", "ProvisioningFailed"): "failure"}.get(
        (health.findtext("State"), health.findtext("Details/SubStatus")))
    if (report.tag, report.findtext("Container/ContainerId"),
            report.findtext("Container/RoleInstanceList/Role/InstanceId")) != ("Health", container, role) or not status:
        return Response(400)
    vm.provisioning = "Succeeded" if status == "success" else "Failed"
    record(Signal("azure", vm.id, status, health.findtext("Details/Description") or ""))
    return Response(200)
