"""A receiver for webhook signals, at /webhook/NAME."""

import json
from typing import Callable

from .model import Signal
from lab.clouds.wire import Request, Response


def handle(request: Request, record: Callable[[Signal], None]) -> Response:
    if request.method != "POST" or request.headers.get("content-type") != "application/json":
        return Response(400, "expected a POST of application/json")
    try:
        fields = json.loads(request.body)
        status, node, reason = fields["status"], fields["node"], fields["reason"]
    except (ValueError, KeyError, TypeError) as error:
        return Response(400, f"not a verdict: {error!r}")
    if status not in ("success", "failure"):
        return Response(400, f"unknown status {status!r}")
    record(Signal("webhook", node, status, reason, request.path.removeprefix("/webhook/")))
    return Response(204)
