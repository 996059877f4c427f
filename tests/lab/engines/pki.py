"""An operator's CA, made by the openssl command, and a client of etcd that checks what it is shown."""

import base64
import contextlib
import http.client
import json
import socket
import ssl
import subprocess
from pathlib import Path

ELLIPTIC = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")


def openssl(*arguments):
    return subprocess.run(["openssl", *map(str, arguments)], text=True, capture_output=True, check=True).stdout


def expiry(certificate):
    return ssl.cert_time_to_seconds(openssl("x509", "-in", certificate, "-noout", "-enddate").strip().split("=")[1])


class Pair:
    """DIRECTORY/NAME.crt and NAME.key, with the CA in ca.crt unless another is named."""

    def __init__(self, directory, name, ca=None):
        self.certificate = Path(directory, f"{name}.crt")
        self.key = Path(directory, f"{name}.key")
        self.ca = ca or Path(directory, "ca.crt")

    def make(self, *options, days=30, key=ELLIPTIC):
        self.key.parent.mkdir(exist_ok=True)
        source = ("-key", self.key) if self.key.exists() else ("-newkey", *key, "-nodes", "-keyout", self.key)
        draft = self.certificate.with_suffix(".new")
        openssl("req", "-x509", "-config", "/dev/null", *source, "-subj", f"/CN={self.key.stem}", "-days", days,
                "-out", draft, *options)
        draft.rename(self.certificate)
        return self

    def context(self):
        context = ssl.create_default_context(cafile=self.ca)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go and curl
        context.load_cert_chain(self.certificate, self.key)
        return context


class Authority(Pair):
    def __init__(self, directory, name="ca", parent=None, **options):
        super().__init__(directory, name)
        self.make("-addext", "basicConstraints=critical,CA:TRUE", *(parent.signing() if parent else ()), **options)

    def signing(self):
        return "-CA", self.certificate, "-CAkey", self.key

    def issue(self, name, addresses, usage="serverAuth,clientAuth", **options):
        names = ",".join(f"IP:{address}" for address in addresses)
        return Pair(self.key.parent, name, self.certificate).make(
            *self.signing(), "-addext", f"subjectAltName={names}", "-addext", f"extendedKeyUsage={usage}", **options)


def request(context, address, path, body=None, name=None, port=2379):
    """Over a new connection, on which the server must prove `name`. Returns the reply and its certificate."""
    with contextlib.closing(http.client.HTTPConnection(address, port)) as connection:
        plain = socket.create_connection((address, port), timeout=60)
        connection.sock = context.wrap_socket(plain, server_hostname=name or address)
        shown = connection.sock.getpeercert()
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body))
        reply = connection.getresponse()
        text = reply.read()
        assert reply.status == 200, text
        return json.loads(text), shown


def put(context, address, key, name=None):
    """Returns the server's certificate."""
    return request(context, address, "/v3/kv/put", {"key": base64.b64encode(key.encode()).decode()}, name)[1]
