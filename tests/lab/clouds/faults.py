"""Faults for Cloud.inject().

A fault is a function (request, apply) -> response. `apply()` hands the request to its service and
returns the true response; returning None closes the connection without a reply.
"""

import re
import threading
from dataclasses import dataclass, field
from typing import Callable, Optional

from .wire import Request, Response

Apply = Callable[[], Response]
Fault = Callable[[Request, Apply], Optional[Response]]


def reply(status: int, body: bytes | str = b"", headers: Optional[dict[str, str]] = None) -> Fault:
    """Answers in the service's place."""
    return lambda request, apply: Response(status, body, dict(headers or {}))


def drop() -> Fault:
    """Closes the connection before the service sees the request."""
    return lambda request, apply: None


def lose_reply() -> Fault:
    """Applies the request, then closes the connection."""
    return after(lambda request: None, deliver=False)


def spoil_first_replies(spoil: Callable[[bytes], bytes]) -> Fault:
    """Changes the body of the first reply to each distinct request, and gives it a length that fits."""
    seen = set()

    def fault(request: Request, apply: Apply) -> Response:
        response, key = apply(), (request.method, request.target, request.body)
        if key not in seen:
            seen.add(key)
            response.body = spoil(response.body.encode() if isinstance(response.body, str) else response.body)
        return response

    return fault


def ignore_conditions() -> Fault:
    """Behaves like an S3 look-alike that takes every write."""

    def fault(request: Request, apply: Apply) -> Response:
        request.ignore_conditions = True
        return apply()

    return fault


def before(callback: Callable[[Request], object], deliver: bool = True) -> Fault:
    """Calls back, then serves the request, or with deliver=False drops it. The callback may block."""

    def fault(request: Request, apply: Apply) -> Optional[Response]:
        callback(request)
        return apply() if deliver else None

    return fault


def after(callback: Callable[[Request], object], deliver: bool = True) -> Fault:
    """Applies the request, calls back, then replies, or with deliver=False loses the reply."""

    def fault(request: Request, apply: Apply) -> Optional[Response]:
        response = apply()
        callback(request)
        return response if deliver else None

    return fault


class Hang:
    """Keeps the connection open and silent, and never applies the request."""

    def __init__(self) -> None:
        self._closed = threading.Event()

    def __call__(self, request: Request, apply: Apply) -> None:
        self._closed.wait()

    def close(self) -> None:
        self._closed.set()


class ApplyLate:
    """Closes the connection at once, and keeps the request in flight until release()."""

    def __init__(self) -> None:
        self._held: list[Apply] = []

    def __call__(self, request: Request, apply: Apply) -> None:
        self._held.append(apply)

    def release(self) -> list[Response]:
        """Applies what was held, oldest first, and returns the replies that nobody got."""
        held, self._held = self._held, []
        return [apply() for apply in held]


@dataclass
class Rule:
    """A fault and the requests that it strikes. See Cloud.inject()."""

    fault: Fault
    service: Optional[str] = None
    method: Optional[str] = None
    path: Optional[str] = None
    instance: Optional[str] = None
    when: Optional[Callable[[Request], object]] = None
    skip: int = 0
    times: Optional[int] = 1
    hits: list[Request] = field(default_factory=list)

    def strikes(self, request: Request) -> bool:
        """Counts the request against `skip` and `times` if it matches."""
        if self.times is not None and len(self.hits) >= self.times:
            return False
        if not (
            self.service in (None, request.service)
            and self.method in (None, request.method)
            and self.instance in (None, request.instance)
            and (self.path is None or re.search(self.path, request.path))
            and (self.when is None or self.when(request))
        ):
            return False
        if self.skip > 0:
            self.skip -= 1
            return False
        self.hits.append(request)
        return True

    def remove(self) -> None:
        self.times = 0
        if isinstance(self.fault, Hang):
            self.fault.close()
