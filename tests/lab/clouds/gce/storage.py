"""Cloud Storage's JSON API: simple uploads, reads, listings and deletes."""

import itertools
import re
from dataclasses import dataclass, field
from time import monotonic
from urllib.parse import unquote, urlsplit

from lab.clouds.aws import Response

from .model import Refusal, json_response
from .query import page_of, select_fields


@dataclass
class Bucket:
    objects: dict[str, bytes] = field(default_factory=dict)
    generations: dict[str, int] = field(default_factory=dict)
    written_at: dict[str, float] = field(default_factory=dict)
    write_interval: float = 0  # the least time between writes to one name; Google promises no better than 1


class Storage:
    def __init__(self, cloud):
        self._cloud = cloud
        self._generations = itertools.count(1_700_000_000_000_000)
        self.buckets = {}

    def create_bucket(self, name):
        return self.buckets.setdefault(name, Bucket())

    def handle(self, request, query, require):
        # An object's name is one segment: a slash in it has to be encoded.
        match = re.fullmatch(r"(/upload)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?", urlsplit(request.target).path)
        if not match or bool(match[1]) != (request.method == "POST"):
            return Response(400, "Not a method of the API")
        if match[2] not in self.buckets:
            raise Refusal(404, "notFound", "The specified bucket does not exist.")

        bucket, name = self.buckets[match[2]], unquote(match[3] or "") or query.get("name", "")

        def allow(verb):
            require(f"storage.objects.{verb}", f"{match[2]}/{name}")

        if request.method == "POST":
            return self._insert(bucket, name, request, query, allow)
        if not name:
            allow("list")
            return self._list(bucket, query)
        allow("delete" if request.method == "DELETE" else "get")
        if name not in bucket.objects:
            return Response(404, f"No such object: {match[2]}/{name}")
        if request.method == "DELETE":
            del bucket.objects[name], bucket.generations[name]
            return Response(204)
        if query.get("alt") != "media":
            return json_response(self._describe(bucket, name))
        return Response(200, bucket.objects[name], {"X-Goog-Generation": str(bucket.generations[name])})

    def _insert(self, bucket, name, request, query, allow):
        if query.get("uploadType") != "media" or not name or "content-type" not in request.headers:
            raise Refusal(400, "required", "An upload needs its type, a name and a content type.")
        condition = None if request.ignore_conditions else query.get("ifGenerationMatch")
        allow("create")
        if name in bucket.objects and condition != "0":
            allow("delete")
        if name in bucket.written_at and monotonic() - bucket.written_at[name] < bucket.write_interval:
            raise Refusal(429, "rateLimitExceeded", f"The object {name} exceeded the rate limit for mutations.")
        if condition is not None and int(condition) != bucket.generations.get(name, 0):
            raise Refusal(412, "conditionNotMet", "At least one of the pre-conditions you specified did not hold.")
        bucket.objects[name], bucket.generations[name] = request.body, next(self._generations)
        bucket.written_at[name] = monotonic()
        return json_response(self._describe(bucket, name))

    @staticmethod
    def _describe(bucket, name):
        return {"kind": "storage#object", "name": name, "generation": str(bucket.generations[name]),
                "size": str(len(bucket.objects[name]))}

    def _list(self, bucket, query):
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter") or "\0"
        rests = {"".join(name.removeprefix(prefix).partition(delimiter)[:2])
                 for name in bucket.objects if name.startswith(prefix)}
        names, more = page_of([prefix + rest for rest in sorted(rests)], query, self._cloud.page_size)
        parts = {"items": [self._describe(bucket, name) for name in names if not name.endswith(delimiter)],
                 "prefixes": [name for name in names if name.endswith(delimiter)]}
        listing = {"kind": "storage#objects", **more, **{key: value for key, value in parts.items() if value}}
        return json_response(select_fields(listing, query.get("fields")))
