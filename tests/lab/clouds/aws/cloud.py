"""Ties the services together: listeners, callers, outages, faults and the logs."""

import secrets
import threading
import time
from email.utils import formatdate
from typing import Callable, Optional, TypeVar

from . import iam, sigv4, wait_condition, webhook
from .autoscaling import AutoScaling
from .cloudformation import CloudFormation
from .ebs import Ebs
from .ec2 import Ec2
from .errors import ApiError
from lab.clouds.faults import Fault, Rule
from .imds import Imds
from .model import ACCOUNT, Credentials, Instance, Signal
from .s3 import S3
from lab.clouds.wire import Listener, Request, Response

T = TypeVar("T")


class Cloud:
    """Every listener serves every service, told apart by path and by the signature's scope.

    Another cloud is a subclass with its own `platform`, `services`, _classify() and _serve().
    """

    platform = "aws"
    services: tuple[str, ...] = ("imds", "s3", "cloudformation", "ec2", "autoscaling", "wait-condition", "webhook")

    def __init__(self, address: str = "127.0.0.1", port: int = 0, region: str = "us-east-1"):
        self.address, self.region = address, region
        self.clock_offset = 0.0  # seconds that the cloud's clock is ahead of this machine's
        self.instances: dict[str, Instance] = {}
        self.credentials: dict[str, Credentials] = {}
        self.requests: list[Request] = []
        self.signals: list[Signal] = []
        self.denials: list[tuple[str, str, str]] = []  # instance, action, resource
        self.imds = Imds(self)
        self.s3 = S3(region)
        self.cloudformation = CloudFormation(region, self.signals.append)
        self.ec2 = Ec2(self.instances)
        self.ebs = Ebs(region, self.instances, self.ec2)
        self._changed = threading.Condition()
        self.autoscaling = AutoScaling(region, self._changed, self.signals.append)
        self._rules: list[Rule] = []
        self._down: set[str] = set()
        self._listeners: list[Listener] = []
        main = self.listen(address, port)
        self.url, self.port = main.url, main.port

    def __enter__(self) -> "Cloud":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for rule in self._rules:
            rule.remove()
        while self._listeners:
            self._listeners.pop().close()

    def now(self) -> float:
        return time.time() + self.clock_offset

    def listen(self, address: str, port: int = 0, instance: Optional[Instance] = None) -> Listener:
        """Opens one more port. Without `instance`, callers are told apart by source address."""
        self._listeners.append(Listener(address, port, lambda request: self._answer(request, instance)))
        return self._listeners[-1]

    def add_instance(self, id: Optional[str] = None, address: str = "127.0.0.1", **fields) -> Instance:
        """Takes the fields of Instance. One with no `source` gets a listener of its own."""
        instance = Instance(id or "i-0" + secrets.token_hex(8), address, **fields)
        instance.tags = dict(instance.tags)
        if instance.source:
            instance.url, instance.port = self.url, self.port
        else:
            listener = self.listen(self.address, instance.port, instance)
            instance.url, instance.port = listener.url, listener.port
        with self._changed:
            self.instances[instance.id] = instance
        return instance

    def add_user(self, account: str = ACCOUNT) -> Credentials:
        """Static keys, for callers that are no instance."""
        credentials = Credentials.static(account)
        self.credentials[credentials.access_key] = credentials
        return credentials

    def role_credentials(self, instance: Instance) -> Credentials:
        """Rotates halfway through their life; the old set stays good until it expires."""
        current = instance.credentials
        if current is None or current.expires - self.now() < instance.credential_lifetime / 2:
            current = Credentials.temporary(instance.id, self.now() + instance.credential_lifetime, instance.account)
            instance.credentials = self.credentials[current.access_key] = current
        return current

    def endpoints(self, instance: Optional[Instance] = None, url: Optional[str] = None) -> str:
        """An [Endpoints] section that sends every call here. `url` is this cloud as a guest sees it."""
        base = url or (instance.url if instance else self.url)
        keys = ("Metadata", "S3", "EC2", "CloudFormation", "AutoScaling", "GCE", "GCS",
                "ARM", "Blob", "WireServer")
        return "[Endpoints]\n" + "".join(f"{key}={base}\n" for key in keys)

    def webhook_url(self, name: str = "signal") -> str:
        return f"{self.url}/webhook/{name}"

    def wait_condition_url(self) -> str:
        return self.url + wait_condition.TARGET

    def down(self, *services: str) -> None:
        """The named services, or all, close every connection without a reply until up()."""
        self._down |= self._named(services)

    def up(self, *services: str) -> None:
        self._down -= self._named(services)

    def inject(self, fault: Fault, **match) -> Rule:
        """Strikes requests that match all of: service, method, path (a regular expression),
        instance (an id) and when (a predicate). Lets `skip` (0) matches pass, then strikes `times`
        (1; None for ever). The oldest rule that strikes wins."""
        if match.get("service"):
            self._named((match["service"],))
        with self._changed:
            self._rules.append(Rule(fault, **match))
            return self._rules[-1]

    def requests_to(self, service: str) -> list[Request]:
        self._named((service,))
        return [request for request in self.requests if request.service == service]

    def wait_for(self, condition: Callable[[], T], timeout: float = 60, what: str = "a condition") -> T:
        """Looks again after every request, and returns the first true value."""
        with self._changed:
            value = self._changed.wait_for(condition, timeout)
        if not value:
            raise TimeoutError(f"waited {timeout} s for {what}; signals so far: {self.signals}")
        return value

    def wait_for_signals(self, count: int, timeout: float = 60) -> list[Signal]:
        self.wait_for(lambda: len(self.signals) >= count, timeout, f"{count} signals")
        return list(self.signals)

    def _named(self, services: tuple[str, ...]) -> set[str]:
        if not set(services) <= set(self.services):
            raise ValueError(f"{services}: the services are {self.services}")
        return set(services or self.services)

    def _classify(self, request: Request, owner: Optional[Instance]) -> None:
        claim = sigv4.Authorization.of(request)
        if claim:
            request.service = claim.service
        elif request.path.startswith("/latest/"):
            request.service = "imds"
        elif request.path.startswith(wait_condition.PATH):
            request.service = "wait-condition"
        else:
            request.service = "webhook" if request.path.startswith("/webhook/") else "s3"

        owner = owner or next((vm for vm in self.instances.values() if vm.source == request.source), None)
        if owner:
            request.instance = owner.id
        elif claim and claim.access_key in self.credentials:
            request.instance = self.credentials[claim.access_key].instance

    def _answer(self, request: Request, owner: Optional[Instance]) -> Optional[Response]:
        with self._changed:
            self._classify(request, owner)
            self.requests.append(request)
            self._changed.notify_all()
            if request.service in self._down:
                return None
            rule = next((rule for rule in self._rules if rule.strikes(request)), None)
        response = rule.fault(request, lambda: self._apply(request)) if rule else self._apply(request)
        if response:
            response.headers.setdefault("Date", formatdate(self.now(), usegmt=True))
        return response

    def _apply(self, request: Request) -> Response:
        with self._changed:
            request.applied = True
            self._changed.notify_all()
            try:
                return self._serve(request)
            except ApiError as error:
                return error.response(request.service)

    def _serve(self, request: Request) -> Response:
        if request.service == "imds":
            return self.imds.handle(request)
        if request.service == "webhook":
            return webhook.handle(request, self.signals.append)
        if request.service == "wait-condition":
            return wait_condition.handle(request, self.signals.append)
        claim = sigv4.verify(request, self.credentials, self.now())
        self.ec2.caller = self.credentials[claim.access_key].account
        iam.authorize(self, request, claim.access_key)
        if request.service == "s3":
            return self.s3.handle(request, claim.region)
        api = {"cloudformation": self.cloudformation, "ec2": self.ec2,
               "autoscaling": self.autoscaling}.get(request.service)
        if api is None or claim.region != self.region:
            raise sigv4.refusal("signature", request.service, "Credential is scoped to the wrong region.")
        return api.handle(request)
