"""HTTP in and out: the request and response records, and a threaded listener."""

import socket
import socketserver
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from time import monotonic
from typing import Callable, Optional
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass(eq=False)
class Request:
    method: str
    target: str
    headers: dict[str, str]  # names in lower case
    body: bytes
    source: str
    time: float = field(default_factory=monotonic)
    service: str = ""  # imds, s3, cloudformation, ec2, autoscaling or webhook
    instance: Optional[str] = None  # the id of the caller, when the cloud can tell
    ignore_conditions: bool = False
    applied: bool = False  # the service saw it, whether or not the caller got the reply
    status: Optional[int] = None  # of the reply, once one is sent

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.target).path)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        """The parameters of an AWS query API call; empty for any other request."""
        if not self.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            return {}
        return dict(parse_qsl(self.body.decode(errors="replace"), keep_blank_values=True))


@dataclass
class Response:
    status: int
    body: bytes | str = b""
    headers: dict[str, str] = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Listener"

    def serve(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        # One request a connection: curl silently resends when a reused connection dies,
        # which would hide a dropped reply from the code under test.
        self.close_connection = True
        if len(body) < length:
            return
        headers = {name.lower(): ",".join(self.headers.get_all(name, [])) for name in self.headers}
        request = Request(self.command, self.path, headers, body, self.client_address[0])
        response = self.server.answer(request)
        if response is None:
            return
        payload = response.body.encode() if isinstance(response.body, str) else response.body
        request.status = response.status
        self.send_response_only(response.status)
        framing = {"Content-Length": len(payload), "Connection": "close"}
        for name, value in {**response.headers, **framing}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, format: str, *args: object) -> None:
        pass


class Listener(socketserver.ThreadingTCPServer):
    """Serves `answer` on one port. An answer of None closes the connection without a reply."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, address: str, port: int, answer: Callable[[Request], Optional[Response]]):
        super().__init__((address, port), _Handler)
        self.answer = answer
        self.port = self.server_address[1]
        self.url = f"http://{address}:{self.port}"
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def _accept(self) -> None:
        while True:
            try:
                connection, peer = self.socket.accept()
            except ConnectionAbortedError:
                continue
            except OSError:
                return
            self.process_request(connection, peer)

    def handle_error(self, request, client_address) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # callers get killed on purpose
            super().handle_error(request, client_address)

    def close(self) -> None:
        self.socket.shutdown(socket.SHUT_RDWR)  # wakes accept()
        self._thread.join()
        self.server_close()
