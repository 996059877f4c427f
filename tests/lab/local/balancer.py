"""A TCP load balancer before etcd's client port, which sends each connection to a node that is /ready."""

import contextlib
import http.client
import select
import socket
import socketserver
import threading


def is_ready(address, health_port):
    with contextlib.closing(http.client.HTTPConnection(address, health_port, timeout=30)) as connection:
        try:
            connection.request("GET", "/ready")
            return connection.getresponse().status == 200
        except OSError:
            return False


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        target = self.server.choose()
        if not target:
            return
        with contextlib.suppress(OSError), socket.create_connection((target, 2379)) as member:
            other = {self.request: member, member: self.request}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                other[source].sendall(data)


class Balancer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, group, address, health_port):
        super().__init__((address, 2379), Relay)
        self.group = group
        self.health_port = health_port
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def choose(self):
        return next((node.address for node in self.group.nodes if is_ready(node.address, self.health_port)), None)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
