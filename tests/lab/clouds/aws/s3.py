"""S3 objects, path style, with conditional writes, multipart uploads and listing."""

import base64
import hashlib
import secrets
from dataclasses import dataclass, field
from time import monotonic
from typing import Optional
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from .errors import ApiError, xml_response
from lab.clouds.wire import Request, Response


def etag(body: bytes) -> str:
    return f'"{hashlib.md5(body).hexdigest()}"'


@dataclass
class Bucket:
    region: str
    objects: dict[str, bytes] = field(default_factory=dict)
    listable: bool = True  # without s3:ListBucket, S3 answers 403 for a missing key
    writes: list[tuple[str, bytes]] = field(default_factory=list)  # every PUT that took effect, in order
    uploads: dict[str, dict[int, bytes]] = field(default_factory=dict)  # unfinished ones: their parts, by id
    page_size: int = 1000
    locked: bool = False  # Object Lock with a default retention
    opt_in: bool = False  # its region is one that must be enabled
    etags: str = "either"  # in If-Match: "bare" as Ceph, or "quoted", which ignores a bare one
    write_interval: float = 0  # the least time between writes to one key, as on R2
    written_at: dict[str, float] = field(default_factory=dict)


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
        if signed_region != bucket.region and bucket.opt_in:
            if request.method == "HEAD" and not key:
                return Response(400, b"", {"x-amz-bucket-region": bucket.region})
            raise ApiError(400, "IllegalLocationConstraintException", "The location constraint is incompatible.")
        if signed_region != bucket.region:
            message = "The bucket must be addressed using the specified endpoint."
            raise ApiError(301, "PermanentRedirect", message, bucket.region)
        if request.method == "PUT":
            self._check_digest(bucket, request)
        query = request.query
        if not key and request.method == "GET" and query.get("list-type") == "2":
            return self._list(bucket, query)
        if key and ("uploads" in query or "uploadId" in query):
            return self._multipart(bucket, key, request, query)
        if not key or request.method == "POST":
            raise ApiError(501, "NotImplemented", "The stand-in does not serve this call")

        current = bucket.objects.get(key)
        if request.method in ("GET", "HEAD"):
            if current is not None:
                return Response(200, current, {"ETag": etag(current)})
            if bucket.listable:
                raise ApiError(404, "NoSuchKey", "The specified key does not exist.")
            raise ApiError(403, "AccessDenied", "Access Denied")

        if key in bucket.written_at and monotonic() - bucket.written_at[key] < bucket.write_interval:
            raise ApiError(429, "TooManyRequests", "Reduce your concurrent request rate for the same object.")
        bucket.written_at[key] = monotonic()
        if not request.ignore_conditions:
            self._check_conditions(bucket, request, current)
        if request.method == "DELETE":
            bucket.objects.pop(key, None)
            return Response(204)
        bucket.objects[key] = request.body
        bucket.writes.append((key, request.body))
        return Response(200, b"", {"ETag": etag(request.body)})

    @staticmethod
    def _list(bucket: Bucket, query: dict[str, str]) -> Response:
        if not bucket.listable:
            raise ApiError(403, "AccessDenied", "Access Denied")
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        after = base64.b64decode(query.get("continuation-token", "")).decode()
        keys = sorted(key for key in bucket.objects if key.startswith(prefix) and key > after
                      and not (delimiter and delimiter in key[len(prefix):]))
        page, more = keys[:bucket.page_size], len(keys) > bucket.page_size
        fields = "".join(f"<Contents><Key>{escape(key)}</Key></Contents>" for key in page)
        if more:
            fields += f"<NextContinuationToken>{base64.b64encode(page[-1].encode()).decode()}</NextContinuationToken>"
        return xml_response(
            f"<ListBucketResult><IsTruncated>{str(more).lower()}</IsTruncated>{fields}</ListBucketResult>")

    @staticmethod
    def _multipart(bucket: Bucket, key: str, request: Request, query: dict[str, str]) -> Response:
        if "uploads" in query:
            upload = secrets.token_hex(8) + "+/="
            bucket.uploads[upload] = {}
            return xml_response(
                f"<InitiateMultipartUploadResult><UploadId>{upload}</UploadId></InitiateMultipartUploadResult>")
        parts = bucket.uploads.get(query["uploadId"])
        if parts is None:
            raise ApiError(404, "NoSuchUpload", "The specified upload does not exist.")
        if request.method == "PUT":
            parts[int(query["partNumber"])] = request.body
            return Response(200, b"", {"ETag": etag(request.body)})
        if request.method == "POST":
            chosen = []
            for entry in ElementTree.fromstring(request.body):
                chosen.append(parts.get(int(entry.findtext("{*}PartNumber", "0")), b""))
                if entry.findtext("{*}ETag") != etag(chosen[-1]):
                    raise ApiError(400, "InvalidPart", "One or more of the specified parts could not be found.")
            if any(len(part) < 5 << 20 for part in chosen[:-1]):
                raise ApiError(400, "EntityTooSmall", "A part is smaller than the minimum allowed size.")
            bucket.objects[key] = b"".join(chosen)
        del bucket.uploads[query["uploadId"]]
        return xml_response("<CompleteMultipartUploadResult/>") if request.method == "POST" else Response(204)

    @staticmethod
    def _check_digest(bucket: Bucket, request: Request) -> None:
        given = request.headers.get("content-md5")
        if given is None and bucket.locked:
            raise ApiError(400, "InvalidRequest", "Content-MD5 OR x-amz-checksum- HTTP header is required.")
        if given is not None and base64.b64decode(given) != hashlib.md5(request.body).digest():
            raise ApiError(400, "BadDigest", "The Content-MD5 you specified did not match what we received.")

    @staticmethod
    def _check_conditions(bucket: Bucket, request: Request, current: Optional[bytes]) -> None:
        failed = ApiError(412, "PreconditionFailed", "At least one of the pre-conditions did not hold")
        if_none_match, if_match = request.headers.get("if-none-match"), request.headers.get("if-match")
        if if_none_match not in (None, "*"):
            raise ApiError(501, "NotImplemented", "If-None-Match takes only * on a write")
        if if_none_match and current is not None:
            raise failed
        if if_match is not None:
            if current is None:
                raise ApiError(404, "NoSuchKey", "The specified key does not exist.")
            if bucket.etags == "bare" and if_match.startswith('"'):
                raise failed
            if bucket.etags == "quoted" and not if_match.startswith('"'):
                return
            if if_match.strip('"') != etag(current).strip('"'):
                raise failed
