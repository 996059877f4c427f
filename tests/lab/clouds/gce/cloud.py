"""Ties Google's services together: who is calling, and what they may do."""

import secrets

from lab.clouds.aws import Cloud

from . import metadata
from .compute import Compute
from .model import Refusal, Vm
from .storage import Storage

PREFIXES = {metadata.ROOT: "metadata", "/compute/": "compute", "/webhook/": "webhook"}


class Gcp(Cloud):
    platform = "gce"
    services = ("metadata", "compute", "storage", "webhook")

    def __init__(self):
        super().__init__()
        self.compute, self.storage = Compute(self), Storage(self)
        self.page_size = 500
        self.user_token = "ya29." + secrets.token_urlsafe(60)  # may do everything

    def add_instance(self, address="127.0.0.1", **fields):
        """Takes the fields of Vm. Ids are beyond what a signed or a floating-point number holds."""
        vm = Vm(str(2 ** 63 + secrets.randbits(62)), address, **{"name": f"vm-{secrets.token_hex(4)}", **fields})
        listener = self.listen(self.address, instance=vm)
        vm.url, vm.port = listener.url, listener.port
        with self._changed:
            self.instances[vm.id] = vm
        return vm

    def _classify(self, request, owner):
        request.service = next((name for path, name in PREFIXES.items() if request.path.startswith(path)), "storage")
        request.instance = owner and owner.id

    def _caller(self, request):
        """None for the user."""
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        vm = next((vm for vm in self.instances.values() if vm.tokens.get(token, 0) > self.now()), None)
        if not vm and token != self.user_token:
            raise Refusal(401, "authError", "Invalid Credentials")
        if vm and not vm.scopes:
            raise Refusal(403, "insufficientPermissions", "Request had insufficient authentication scopes.")
        return vm

    def _serve_api(self, request):
        vm = self._caller(request)

        def require(permission, resource):
            if vm and vm.grants is not None and not any(
                    permission in grant.permissions and resource.startswith(grant.prefix) for grant in vm.grants):
                self.denials.append((vm.id, permission, resource))
                raise Refusal(403, "forbidden", "Permission denied on resource (or it may not exist).")

        api = self.compute if request.service == "compute" else self.storage
        return api.handle(request, request.query, require)

    def _serve(self, request):
        if request.service == "webhook":
            return super()._serve(request)
        if request.service == "metadata":
            return metadata.handle(self, request)
        try:
            return self._serve_api(request)
        except Refusal as refusal:
            return refusal.response
