"""AWS refusals, in the shape that each service gives them."""

from xml.sax.saxutils import escape

from lab.clouds.wire import Response


def xml_response(document: str, status: int = 200) -> Response:
    declaration = '<?xml version="1.0" encoding="UTF-8"?>\n'
    return Response(status, declaration + document, {"Content-Type": "text/xml"})


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, bucket_region: str = ""):
        super().__init__(f"{code}: {message}")
        self.status, self.code, self.message, self.bucket_region = status, code, message, bucket_region

    def response(self, service: str) -> Response:
        fields = f"<Code>{self.code}</Code><Message>{escape(self.message)}</Message>"
        if service == "ec2":
            document = f"<Response><Errors><Error>{fields}</Error></Errors></Response>"
        elif service == "s3":
            document = f"<Error>{fields}</Error>"
        else:
            document = f"<ErrorResponse><Error><Type>Sender</Type>{fields}</Error></ErrorResponse>"
        response = xml_response(document, self.status)
        if self.bucket_region:
            response.headers["x-amz-bucket-region"] = self.bucket_region
        return response
