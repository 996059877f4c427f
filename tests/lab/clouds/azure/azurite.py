"""Azurite, Microsoft's emulator of Blob Storage."""

import base64
import contextlib
import hmac
import http.client
import os
import re
import secrets
import subprocess
import urllib.request
from urllib.parse import urlencode, urlsplit

import pytest

from lab.clouds.aws import Cloud, Response
from lab.wait import until

from .blob import ACCOUNT


def account_signature(key):
    """A shared access signature for everything in the account."""
    fields = {"sp": "rwdlac", "ss": "b", "srt": "sco", "st": "", "se": "2099-01-01T00:00:00Z", "sip": "", "spr": "",
              "sv": "2019-12-12"}
    signed = "\n".join([ACCOUNT, *fields.values(), ""])
    fields["sig"] = base64.b64encode(hmac.digest(key, signed.encode(), "sha256")).decode()
    return urlencode({name: value for name, value in fields.items() if value})


class Azurite:
    def __init__(self, url, key):
        self.url, self.signature = f"{url}/{ACCOUNT}", account_signature(key)

    def call(self, method, path, query=""):
        request = urllib.request.Request(f"{self.url}/{path}?{query}{self.signature}", method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read()

    def create_container(self, name):
        self.call("PUT", name, "restype=container&")


@contextlib.contextmanager
def run_azurite(directory):
    program = os.environ.get("AZURITE_BLOB")
    if not program:
        pytest.skip("Azurite is not installed: AZURITE_BLOB is not set")
    log, key = directory / "azurite.log", secrets.token_bytes(32)
    environment = {"PATH": os.environ["PATH"], "AZURITE_ACCOUNTS": f"{ACCOUNT}:{base64.b64encode(key).decode()}"}
    with log.open("w") as output:
        server = subprocess.Popen(
            [program, "--blobHost", "127.0.0.1", "--blobPort", "0", "--inMemoryPersistence", "--disableTelemetry",
             "--silent"], stdout=output, stderr=output, env=environment, cwd=directory)

    def address():
        assert server.poll() is None, log.read_text()
        return re.search(r"listens on (http://127\.0\.0\.1:\d+)", log.read_text())

    try:
        yield Azurite(until(address, "Azurite to listen")[1], key)
    finally:
        server.kill()
        server.wait()


class Relay(Cloud):
    """Stands before Azurite, so that inject() can strike its requests."""

    def __init__(self, azurite):
        self._origin = urlsplit(azurite.url)
        super().__init__()

    def _serve(self, request):
        dropped = ("if-match", "if-none-match") if request.ignore_conditions else ()
        headers = {name: value for name, value in request.headers.items() if name not in dropped}
        with contextlib.closing(http.client.HTTPConnection(self._origin.netloc)) as link:
            link.request(request.method, self._origin.path + request.target, request.body, headers)
            reply = link.getresponse()
            return Response(reply.status, reply.read(), {
                name: value for name, value in reply.getheaders() if name.lower().startswith(("x-ms-", "etag"))})
