"""Resource Manager's reads. Lists come in small pages, and ids in another case than the metadata service's."""

import re
from urllib.parse import quote, urlencode

from .model import COMPUTE, GROUP, Refusal, ScaleSet, json_response

VM = r"(?P<vm>/compute/(virtualmachinescalesets/[^/]+/)?virtualmachines/[^/]+)"
SET = r"/compute/virtualmachinescalesets/(?P<name>[^/]+)"


def recased(resource):
    return resource.replace(GROUP, GROUP[:GROUP.rindex("/")] + GROUP[GROUP.rindex("/"):].upper())


class Arm:
    def __init__(self, cloud):
        self.cloud = cloud
        self.page_size = 2
        self._routes = [
            ("GET", "/compute/virtualmachines", "2025-04-01", self._list_vms),
            ("GET", "/compute/virtualmachinescalesets", "2025-04-01", self._list_sets),
            ("GET", f"{SET}/virtualmachines", "2025-04-01", self._list_set_vms),
            ("GET", f"{SET}/networkinterfaces", "2018-10-01", self._list_set_interfaces),
            ("GET", "/network/networkinterfaces", "2024-05-01", self._list_interfaces),
            ("GET", "/compute/disks", "2025-01-02", self._list_disks),
            ("GET", SET, "2025-04-01", self._get_set),
            ("GET", "/network/networkinterfaces/(?P<name>[^/]+)", "2024-05-01", self._get_interface),
            ("GET", VM, "2025-04-01", self._get_vm),
            ("POST", f"{VM}/attachdetachdatadisks", "2025-04-01", self._change_disks),
            ("GET", r".*/locations/\w+/operations/(?P<operation>[^/]+)", "2025-04-01", self._poll),
        ]

    def handle(self, request):
        self.cloud.disks.advance()
        path = request.path.lower().replace(f"{GROUP}/providers/microsoft.".lower(), "/")
        try:
            identity = self.cloud.caller(request, "https://management.azure.com")

            def require(action, resource=GROUP, among=None):
                """With `among`, as for a list of the group: gives what the caller may read, and refuses only
                one that has no role there at all."""
                if among is None or identity.grants == []:
                    self.cloud.authorize(request, identity, action, resource)
                return [each for each in among or [] if identity.may(action, each.resource)]

            for method, pattern, version, serve in self._routes:
                if method == request.method and (match := re.fullmatch(pattern, path)):
                    if request.query.get("api-version") != version:
                        raise Refusal(400, "InvalidApiVersionParameter", "The api-version is invalid.")
                    return serve(request, require, **match.groupdict())
            raise Refusal(404, "InvalidResourceType", request.path)
        except Refusal as refusal:
            return json_response(refusal.document, refusal.status)

    def _page(self, request, items):
        query = request.query
        start = int(query.get("$skiptoken", 0))
        end = start + self.page_size
        link = f"http://{request.headers['host']}{quote(request.path)}?{urlencode({**query, '$skiptoken': end})}"
        return json_response({"value": items[start:end], **({"nextLink": link} if end < len(items) else {})})

    def _existing(self):
        return [vm for vm in self.cloud.vms.values() if vm.state != "terminated" and vm.group == GROUP]

    def _find_vm(self, path):
        wanted = (COMPUTE + path.removeprefix("/compute")).lower()
        for vm in self._existing():
            if vm.resource.lower() == wanted:
                return vm
        raise Refusal(404, "ResourceNotFound", f"{path} was not found.")

    def _members(self, name):
        """The routes of a set do not serve a Flexible one."""
        if not any(each.name.lower() == name and each.mode == "Uniform" for each in self.cloud.scale_sets):
            raise Refusal(404, "NotFound", f"{name} was not found.")
        return [vm for vm in self._existing() if vm.uniform and vm.scale_set.name.lower() == name]

    def _describe(self, request, vm):
        disks = self.cloud.disks
        state = "Deleting" if vm.state == "deleting" else "Updating" if disks.running(vm) else vm.provisioning
        properties = {"vmId": vm.id, "provisioningState": state, "storageProfile": {"dataDisks": disks.model_of(vm)}}
        if request.query.get("$expand") == "instanceView":
            power = "running" if vm.state == "deleting" else vm.state
            properties["instanceView"] = {"disks": disks.views_of(vm), "statuses": [
                {"code": f"ProvisioningState/{state.lower()}"}, {"code": f"PowerState/{power}"}]}
        return {"id": recased(vm.resource), "name": vm.name, "tags": vm.tags, "properties": properties}

    def _interfaces(self, request, vms):
        return self._page(request, [
            {"properties": {"primary": address == vm.address, "virtualMachine": {"id": vm.resource},
                            "ipConfigurations": [{"properties": {"primary": True, "privateIPAddress": address}}]}}
            for vm in vms for address in (vm.address, vm.second_address) if address])

    def _list_vms(self, request, require):
        query = request.query
        vms = require("Microsoft.Compute/virtualMachines/read", among=[vm for vm in self._existing() if not vm.uniform])
        if "$filter" in query:
            vms = [vm for vm in vms if vm.scale_set
                   and query["$filter"] == f"'virtualMachineScaleSet/id' eq '{vm.scale_set.resource}'"]
        elif "$expand" in query:
            raise Refusal(400, "BadRequest", "Expand Instance View is only supported with a scale set filter.")
        return self._page(request, [self._describe(request, vm) for vm in vms])

    def _list_sets(self, request, require):
        sets = require("Microsoft.Compute/virtualMachineScaleSets/read", among=self.cloud.scale_sets)
        return self._page(request, [{"id": recased(each.resource), "properties": {"orchestrationMode": each.mode}}
                                    for each in sets])

    def _list_set_vms(self, request, require, name):
        require("Microsoft.Compute/virtualMachineScaleSets/virtualMachines/read", ScaleSet(name).resource)
        return self._page(request, [self._describe(request, vm) for vm in self._members(name)])

    def _list_set_interfaces(self, request, require, name):
        require("Microsoft.Compute/virtualMachineScaleSets/networkInterfaces/read", ScaleSet(name).resource)
        return self._interfaces(request, self._members(name))

    def _list_interfaces(self, request, require):
        return self._interfaces(request, require("Microsoft.Network/networkInterfaces/read",
                                                 among=[vm for vm in self._existing() if not vm.uniform]))

    def _get_set(self, request, require, name):
        require("Microsoft.Compute/virtualMachineScaleSets/read", request.path)
        if not any(each.name.lower() == name for each in self.cloud.scale_sets):
            raise Refusal(404, "ResourceNotFound", f"{name} was not found.")
        return json_response({"id": request.path})

    def _get_interface(self, request, require, name):
        """The stand-in's interfaces have no names."""
        require("Microsoft.Network/networkInterfaces/read", request.path)
        raise Refusal(404, "ResourceNotFound", f"{name} was not found.")

    def _list_disks(self, request, require):
        require("Microsoft.Compute/disks/read")
        return self._page(request, [disk.describe(recased) for disk in self.cloud.disks.all])

    def _get_vm(self, request, require, vm):
        """Azure checks the role before it looks for the resource."""
        within = "virtualMachineScaleSets/" if "scalesets" in vm else ""
        require(f"Microsoft.Compute/{within}virtualMachines/read", request.path)
        return json_response(self._describe(request, self._find_vm(vm)))

    def _change_disks(self, request, require, vm):
        found = self._find_vm(vm)
        require(f"{found.kind}/attachDetachDataDisks/action", found.resource)
        require("Microsoft.Compute/disks/write")
        return self.cloud.disks.accept(request, found)

    def _poll(self, request, require, operation):
        require("Microsoft.Compute/locations/operations/read")
        return self.cloud.disks.poll(request, operation)
