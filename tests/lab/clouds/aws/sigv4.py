"""Checks Signature Version 4 as AWS does."""

import calendar
import hashlib
import hmac
import re
import time
from dataclasses import dataclass
from typing import Optional
from urllib.parse import quote, unquote_to_bytes, urlsplit

from .errors import ApiError
from .model import Credentials
from lab.clouds.wire import Request

MAX_SKEW = 15 * 60

# cause: {service: (status, code)}; other services answer as CloudFormation does.
_REFUSALS = {
    "unsigned": {"s3": (403, "AccessDenied"), "ec2": (401, "AuthFailure"),
                 "": (403, "MissingAuthenticationToken")},
    "key": {"s3": (403, "InvalidAccessKeyId"), "ec2": (401, "AuthFailure"),
            "": (403, "InvalidClientTokenId")},
    "expired": {"s3": (400, "ExpiredToken"), "ec2": (400, "RequestExpired"), "": (403, "ExpiredToken")},
    "skew": {"s3": (403, "RequestTimeTooSkewed"), "ec2": (400, "RequestExpired"),
             "": (403, "SignatureDoesNotMatch")},
    "signature": {"ec2": (401, "AuthFailure"), "": (403, "SignatureDoesNotMatch")},
}


def refusal(cause: str, service: str, message: str) -> ApiError:
    status, code = _REFUSALS[cause].get(service, _REFUSALS[cause][""])
    return ApiError(status, code, message)


@dataclass(frozen=True)
class Authorization:
    access_key: str
    day: str
    region: str
    service: str
    signed_headers: str
    signature: str

    @classmethod
    def of(cls, request: Request) -> Optional["Authorization"]:
        match = re.fullmatch(
            r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\d{8})/([^/]+)/([^/]+)/aws4_request, ?"
            r"SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})",
            request.headers.get("authorization", ""),
        )
        return cls(*match.groups()) if match else None


def _reencode(text: str, safe: str = "") -> str:
    return quote(unquote_to_bytes(text), safe=safe)


def _signature(request: Request, claim: Authorization, secret_key: str, payload_hash: str) -> str:
    url = urlsplit(request.target)
    pairs = sorted(tuple(map(_reencode, item.partition("=")[::2])) for item in url.query.split("&") if item)
    names = claim.signed_headers.split(";")
    canonical = "\n".join([
        request.method,
        _reencode(url.path, "/") if claim.service == "s3" else quote(url.path),
        "&".join(f"{key}={value}" for key, value in pairs),
        "".join(f"{name}:{' '.join(request.headers.get(name, '').split())}\n" for name in sorted(names)),
        claim.signed_headers,
        payload_hash,
    ])
    scope = [claim.day, claim.region, claim.service, "aws4_request"]
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    to_sign = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], "/".join(scope), digest])
    key = b"AWS4" + secret_key.encode()
    for part in [*scope, to_sign]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def verify(request: Request, known: dict[str, Credentials], now: float) -> Authorization:
    """Returns what the request claims, or raises the ApiError that the service would give."""
    service = request.service
    claim = Authorization.of(request)
    stamp = request.headers.get("x-amz-date", "")
    if claim is None or not re.fullmatch(claim.day + r"T\d{6}Z", stamp):
        raise refusal("unsigned", service, "The request is not signed.")

    credentials = known.get(claim.access_key)
    if credentials is None or request.headers.get("x-amz-security-token") != credentials.token:
        raise refusal("key", service, "The access key or security token in the request is invalid.")
    if credentials.expires is not None and credentials.expires < now:
        raise refusal("expired", service, "The provided token has expired.")
    if abs(calendar.timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ")) - now) > MAX_SKEW:
        raise refusal("skew", service, "Signature expired: the request time is too far from now.")

    must_sign = {"host", *(name for name in request.headers if name.startswith("x-amz-"))}
    if not must_sign <= set(claim.signed_headers.split(";")):
        raise refusal("unsigned", service, "There were headers present in the request which were not signed.")

    payload_hash = hashlib.sha256(request.body).hexdigest()
    if service == "s3":
        declared = request.headers.get("x-amz-content-sha256")
        if declared is None:
            raise ApiError(400, "InvalidRequest", "Missing required header: x-amz-content-sha256")
        if declared not in (payload_hash, "UNSIGNED-PAYLOAD"):
            raise ApiError(400, "XAmzContentSHA256Mismatch", "The body does not match x-amz-content-sha256.")
        payload_hash = declared
    if claim.signature != _signature(request, claim, credentials.secret_key, payload_hash):
        raise refusal("signature", service, "The request signature we calculated does not match yours.")
    return claim
