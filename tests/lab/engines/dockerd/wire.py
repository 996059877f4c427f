"""The two servers of a stand-in dockerd: its API on a Unix socket, and a manager's port."""

import contextlib
import http.server
import json
import socket
import socketserver
import ssl
import threading
import urllib.parse

from lab.engines.dockerd.swarm import Refusal


class Server(socketserver.ThreadingMixIn, socketserver.TCPServer):
    daemon_threads = allow_reuse_address = True
    block_on_close = False

    def __init__(self, address, handler, owner):
        self.address_family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        super().__init__(address, handler)
        self.owner = owner
        self.connections = set()
        self.closed = False
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while not self.closed:
            self._handle_request_noblock()

    def handle_error(self, request, client_address):
        with contextlib.suppress(OSError):
            raise

    def close(self):
        self.closed = True
        for each in [self.socket, *self.connections]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Api(Handler):
    def handle(self):
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def serve(self):
        daemon, url, body = self.server.owner, urllib.parse.urlsplit(self.path), self.body()
        query = dict(urllib.parse.parse_qsl(url.query))
        try:
            status, result = 200, daemon.serve(self.command, url.path, query, json.loads(body or "null"))
        except Refusal as refusal:
            status, result = refusal.status, {"message": refusal.message}
        self.answer(status, {"Api-Version": f"1.{daemon.versions[-1]}"},
                    b"" if result is None else json.dumps(result).encode())

    do_GET = do_POST = do_DELETE = serve


class ManagerPort(Handler):
    """The real one speaks HTTP/2."""

    def setup(self):
        self.request = self.server.owner.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self):
        super().finish()
        self.request.close()

    def do_POST(self):
        body = self.body()
        subject = dict(part[0] for part in self.request.getpeercert()["subject"])
        if self.path.endswith("RaftMembership/Join"):
            self.server.owner.rejoin_raft(subject["commonName"], body[5:])
            return self.answer(200, {})
        return self.answer(200, {"grpc-message": self.server.owner.heartbeat(subject["commonName"])})


def manager_tls(swarm, node):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(swarm.directory / f"{node.id}.crt", swarm.directory / f"{node.id}.key")
    context.load_verify_locations(swarm.authority)
    context.verify_mode = ssl.CERT_OPTIONAL
    return context
