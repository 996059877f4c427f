"""Block blobs in one storage account, for bearer tokens."""

import base64
import itertools
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from lab.clouds.aws import Response

from .model import GROUP, Refusal, new_id

ACCOUNT = "acmemuster"
CONTAINERS = f"{GROUP}/providers/Microsoft.Storage/storageAccounts/{ACCOUNT}/blobServices/default/containers"
ACTION = "Microsoft.Storage/storageAccounts/blobServices/containers/blobs/"


@dataclass
class Container:
    objects: dict[str, bytes] = field(default_factory=dict)
    etags: dict[str, str] = field(default_factory=dict)
    blocks: dict[str, dict[str, bytes]] = field(default_factory=dict)  # not yet committed


def blob_refusal(status, code):
    return Response(status, f'<?xml version="1.0" encoding="utf-8"?><Error><Code>{code}</Code></Error>',
                    {"x-ms-error-code": code, "x-ms-request-id": new_id()})


class Blob:
    def __init__(self, cloud):
        self.cloud = cloud
        self.containers = {}
        self.page_size = 2
        self._writes = itertools.count(0x8DC << 48)

    def create_container(self, name):
        return self.containers.setdefault(name, Container())

    def handle(self, request):
        try:
            response = self._serve(request)
        except Refusal as refusal:
            return blob_refusal(refusal.status, refusal.code)
        response.headers["x-ms-request-id"] = new_id()
        return response

    def _serve(self, request):
        name, _, key = request.path[1:].partition("/")
        query = request.query
        if request.headers.get("x-ms-version", "") < "2017-11-09" or "x-ms-date" not in request.headers:
            raise Refusal(400, "MissingRequiredHeader")
        identity = self.cloud.caller(request, "https://storage.azure.com")
        verb = {"GET": "read", "PUT": "write", "DELETE": "delete"}[request.method]
        self.cloud.authorize(request, identity, ACTION + verb, f"{CONTAINERS}/{name}/{key}".rstrip("/"))
        if name not in self.containers:
            raise Refusal(404, "ContainerNotFound")

        container = self.containers[name]
        if (key, query.get("restype"), query.get("comp")) == ("", "container", "list"):
            return self._list(container, query)
        if request.method == "PUT":
            return self._put(request, container, key, query)
        if key not in container.objects:
            raise Refusal(404, "BlobNotFound")
        if request.method == "GET":
            return Response(200, container.objects[key], {"ETag": container.etags[key]})
        del container.objects[key], container.etags[key]
        return Response(202)

    def _put(self, request, container, key, query):
        body, blocks = request.body, container.blocks.setdefault(key, {})
        if query.get("comp") == "block":
            if len(base64.b64decode(query["blockid"], validate=True)) > 64 or not body or \
                    any(len(other) != len(query["blockid"]) for other in blocks):
                raise Refusal(400, "InvalidBlobOrBlock")
            blocks[query["blockid"]] = body
            return Response(201)
        if query.get("comp") == "blocklist":
            ids = [element.text for element in ElementTree.fromstring(body).iter("Latest")]
            if not set(ids) <= set(blocks):
                raise Refusal(400, "InvalidBlockList")
            body = b"".join(blocks[each] for each in ids)
        elif request.headers.get("x-ms-blob-type") != "BlockBlob":
            raise Refusal(400, "MissingRequiredHeader")

        conditions = {} if request.ignore_conditions else request.headers
        if conditions.get("if-none-match") == "*" and key in container.objects:
            raise Refusal(409, "BlobAlreadyExists")
        if "if-match" in conditions and conditions["if-match"] != container.etags.get(key):
            raise Refusal(412, "ConditionNotMet")
        blocks.clear()
        container.objects[key], container.etags[key] = body, f'"0x{next(self._writes):X}"'
        return Response(201, "", {"ETag": container.etags[key]})

    def _list(self, container, query):
        prefix, marker = query["prefix"], query.get("marker", "").removeprefix("2!&")
        names = sorted(name for name in container.objects if name.startswith(prefix) and name >= marker
                       and query["delimiter"] not in name[len(prefix):])
        blobs = "".join(f"<Blob><Name>{escape(name)}</Name></Blob>" for name in names[:self.page_size])
        following = escape(f"2!&{names[self.page_size]}") if len(names) > self.page_size else ""
        return Response(200, '\ufeff<?xml version="1.0" encoding="utf-8"?><EnumerationResults>'
                             f"<Blobs>{blobs}</Blobs><NextMarker>{following}</NextMarker></EnumerationResults>")
