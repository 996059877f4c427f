"""Tells Azure's services apart, and checks who may call them."""

import secrets
from time import monotonic
from typing import Optional

from lab.clouds.aws import Cloud, Request, Response, webhook
from lab.clouds.faults import Fault

from .arm import Arm
from .blob import Blob
from .disks import Disks
from .metadata import Metadata, wire_server
from .model import Identity, Refusal, ScaleSet, Vm, json_response


class AzureCloud(Cloud):
    platform = "azure"
    services = ("imds", "wire", "arm", "blob", "webhook")

    def __init__(self):
        self.vms: dict[str, Vm] = {}
        self.scale_sets: list[ScaleSet] = []
        self.tokens: dict[str, tuple[Identity, str]] = {}  # whose, and for which resource
        self.pauses: list[tuple[Request, float]] = []  # what was throttled, and until when
        self.metadata, self.arm, self.disks, self.blob = Metadata(self), Arm(self), Disks(self), Blob(self)
        super().__init__()

    def add_instance(self, **fields) -> Vm:
        """Takes the fields of Vm."""
        with self._changed:
            vm = Vm(len(self.vms), **fields)
            listener = self.listen(self.address, 0, vm)
            vm.url, vm.port = listener.url, listener.port
            self.vms[vm.id] = vm
            if vm.scale_set and vm.scale_set not in self.scale_sets:
                self.scale_sets.append(vm.scale_set)
        return vm

    @property
    def lock(self):
        """Held while a request is served."""
        return self._changed

    def issue_token(self, identity: Identity, resource: str) -> str:
        token = "eyJ0eXAi." + secrets.token_urlsafe(900)
        self.tokens[token] = identity, resource
        return token

    def caller(self, request: Request, audience: str) -> Identity:
        identity, resource = self.tokens.get(request.headers.get("authorization", "").removeprefix("Bearer "),
                                             (None, ""))
        if identity is None or resource.rstrip("/") != audience:
            raise Refusal(401, "InvalidAuthenticationInfo" if request.service == "blob" else
                          "InvalidAuthenticationToken", "The access token is invalid.")
        return identity

    def authorize(self, request: Request, identity: Identity, action: str, resource: str) -> None:
        if not identity.may(action, resource):
            self.denials.append((request.instance or "", action, resource))
            raise Refusal(403, "AuthorizationPermissionMismatch" if request.service == "blob" else
                          "AuthorizationFailed", "The client is not authorized.")

    def throttle(self, seconds: int) -> Fault:
        """A fault for inject(). impatient() then shows who did not wait."""
        def fault(request, apply):
            self.pauses.append((request, monotonic() + seconds))
            return json_response(Refusal(429, "TooManyRequests", "Too many requests.").document, 429,
                                 **{"Retry-After": str(seconds)})
        return fault

    def impatient(self) -> list[Request]:
        return [later for throttled, until in self.pauses for later in self.requests_to(throttled.service)
                if later.instance == throttled.instance and throttled.time < later.time < until]

    def _classify(self, request: Request, owner: Optional[Vm]) -> None:
        request.instance = owner.id if owner else None
        request.service = {"metadata": "imds", "machine": "wire", "subscriptions": "arm",
                           "webhook": "webhook"}.get(request.path.split("/")[1], "blob")

    def _serve(self, request: Request) -> Response:
        if request.service == "webhook":
            return webhook.handle(request, self.signals.append)
        if request.service == "wire":
            return wire_server(request, self.vms[request.instance], self.signals.append)
        return {"imds": self.metadata, "arm": self.arm, "blob": self.blob}[request.service].handle(request)
