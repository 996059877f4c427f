"""A WaitConditionHandle: a presigned S3 URL, which holds only for the very request that was signed."""

import json
from typing import Callable
from xml.sax.saxutils import escape

from .errors import xml_response
from .model import Signal
from lab.clouds.wire import Request, Response

PATH = "/arn:aws:cloudformation:"
SIGNATURE = "c2VjcmV0%2B%2Fsecret%3D"
TARGET = ("/arn%3Aaws%3Acloudformation%3Aus-east-1%3A123456789012%3Astack/prod/1/Handle"
          f"?AWSAccessKeyId=AKIAEXAMPLE&Expires=4102444800&Signature={SIGNATURE}")


def handle(request: Request, record: Callable[[Signal], None]) -> Response:
    if ((request.method, request.target) != ("PUT", TARGET) or request.headers.get("content-type")
            or "authorization" in request.headers):
        return xml_response("<Error><Code>SignatureDoesNotMatch</Code>"
                            f"<Message>{escape(request.target)}</Message></Error>", 403)
    fields = json.loads(request.body)
    if set(fields) == {"Status", "UniqueId", "Reason", "Data"} and fields["Status"] in ("SUCCESS", "FAILURE"):
        record(Signal("wait-condition", fields["UniqueId"], fields["Status"].lower(), fields["Reason"]))
    return Response(200)  # S3 stores anything
