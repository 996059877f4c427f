"""S3 objects, path style, with conditional writes."""

import hashlib
from dataclasses import dataclass, field
from typing import Optional

from .errors import ApiError
from .wire import Request, Response


def etag(body: bytes) -> str:
    return f'"{hashlib.md5(body).hexdigest()}"'


@dataclass
class Bucket:
    region: str
    objects: dict[str, bytes] = field(default_factory=dict)
    listable: bool = True  # without s3:ListBucket, S3 answers 403 for a missing key
    writes: list[tuple[str, bytes]] = field(default_factory=list)  # every PUT that took effect, in order


class S3:
    """The cloud calls handle() under its lock, which makes a check and its write one step."""

    def __init__(self, region: str):
        self._region = region
        self.buckets: dict[str, Bucket] = {}

    def create_bucket(self, name: str, region: Optional[str] = None) -> Bucket:
        return self.buckets.setdefault(name, Bucket(region or self._region))

    def handle(self, request: Request, signed_region: str) -> Response:
        name, _, key = request.path[1:].partition("/")
        bucket = self.buckets.get(name)
        if bucket is None:
            raise ApiError(404, "NoSuchBucket", "The specified bucket does not exist")
        if signed_region != bucket.region:
            message = "The bucket must be addressed using the specified endpoint."
            raise ApiError(301, "PermanentRedirect", message, bucket.region)
        if not key or request.method == "POST":
            raise ApiError(501, "NotImplemented", "The stand-in serves single objects only")

        current = bucket.objects.get(key)
        if request.method in ("GET", "HEAD"):
            if current is not None:
                return Response(200, current, {"ETag": etag(current)})
            if bucket.listable:
                raise ApiError(404, "NoSuchKey", "The specified key does not exist.")
            raise ApiError(403, "AccessDenied", "Access Denied")

        if not request.ignore_conditions:
            self._check_conditions(request, current)
        if request.method == "DELETE":
            bucket.objects.pop(key, None)
            return Response(204)
        bucket.objects[key] = request.body
        bucket.writes.append((key, request.body))
        return Response(200, b"", {"ETag": etag(request.body)})

    @staticmethod
    def _check_conditions(request: Request, current: Optional[bytes]) -> None:
        failed = ApiError(412, "PreconditionFailed", "At least one of the pre-conditions did not hold")
        if_none_match, if_match = request.headers.get("if-none-match"), request.headers.get("if-match")
        if if_none_match not in (None, "*"):
            raise ApiError(501, "NotImplemented", "If-None-Match takes only * on a write")
        if if_none_match and current is not None:
            raise failed
        if if_match is not None:
            if current is None:
                raise ApiError(404, "NoSuchKey", "The specified key does not exist.")
            if if_match.strip('"') != etag(current).strip('"'):
                raise failed
