"""Real S3 servers from $S3_SERVERS, each on loopback, with telemetry and update checks off."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import botocore.exceptions
import pytest

from lab.wait import until

from .aws import Credentials
from .aws.moto import aws_client


def _program(name):
    if not os.environ.get("S3_SERVERS"):
        pytest.skip("the S3 servers are not installed: S3_SERVERS is not set")
    return Path(os.environ["S3_SERVERS"]) / name


def _free_ports(count):
    """Below the range that the kernel hands out, so that no connection of another test takes one meanwhile."""
    ports = []
    while len(ports) < count:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port := 20000 + secrets.randbelow(10000)))
            ports += [port] * (port not in ports)
    return ports


class Server:
    def __init__(self, port, credentials, administrator=None):
        self.url, self.credentials = f"http://127.0.0.1:{port}", credentials
        self.s3 = aws_client("s3", self.url, administrator or credentials)

    def create_bucket(self, name, **options):
        """The first write to a bucket of SeaweedFS takes seconds, so it is made here."""
        self.s3.create_bucket(Bucket=name, **options)
        return self.s3.put_object(Bucket=name, Key="first", Body=b"x" * 10_000)

    def takes_a_write(self):
        with contextlib.suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            return self.create_bucket("ready-" + secrets.token_hex(4))


@contextlib.contextmanager
def _running(directory, arguments, server, environment=None, prepare=lambda: True):
    log = directory / "log"
    with log.open("w") as output:
        process = subprocess.Popen(arguments, stdout=output, stderr=output, cwd=directory,
                                   env={"HOME": str(directory), **(environment or {})})

    def alive():
        assert process.poll() is None, log.read_text()
        return True

    try:
        until(lambda: alive() and prepare(), f"{arguments[0].name} to start")
        until(lambda: alive() and server.takes_a_write(), f"{arguments[0].name} to take a write")
        yield server
    finally:
        process.kill()
        process.wait()
        shutil.rmtree(directory / "data", ignore_errors=True)


def run_minio(directory):
    [port], keys = _free_ports(1), Credentials.static()
    environment = {"MINIO_ROOT_USER": keys.access_key, "MINIO_ROOT_PASSWORD": keys.secret_key, "MINIO_UPDATE": "off",
                   "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
    arguments = [_program("minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}", directory / "data"]
    return _running(directory, arguments, Server(port, keys), environment)


def run_seaweedfs(directory):
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports, keys = dict(zip(names, _free_ports(len(names)))), Credentials.static()
    (directory / "data").mkdir()
    # An administrator's write to a missing bucket would create it.
    administrator = Credentials.static()
    (directory / "s3.json").write_text(json.dumps({"identities": [
        {"name": each.access_key, "actions": actions,
         "credentials": [{"accessKey": each.access_key, "secretKey": each.secret_key}]}
        for each, actions in ((administrator, ["Admin"]), (keys, ["Read", "Write", "List"]))]}))
    arguments = [_program("weed"), "server", "-s3", "-s3.config=s3.json", "-dir=data", "-ip=127.0.0.1",
                 "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0", "-master.peers=none",
                 "-volume.max=1000", "-master.volumeSizeLimitMB=256", "-filer.localSocket=filer.sock",
                 "-s3.localSocket=s3.sock", *(f"-{name}={port}" for name, port in ports.items())]
    return _running(directory, arguments, Server(ports["s3.port"], keys, administrator),
                    {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"})


def run_garage(directory):
    """It reports to nobody unless it is configured to."""
    (port, rpc), keys = _free_ports(2), Credentials("GK" + secrets.token_hex(12), secrets.token_hex(32))
    (directory / "garage.toml").write_text(
        f'metadata_dir = "data/meta"\ndata_dir = "data/blocks"\ndb_engine = "sqlite"\nreplication_factor = 1\n'
        f'rpc_bind_addr = "127.0.0.1:{rpc}"\nrpc_public_addr = "127.0.0.1:{rpc}"\n'
        f'rpc_secret = "{secrets.token_hex(32)}"\n'
        f'[s3_api]\ns3_region = "us-east-1"\napi_bind_addr = "127.0.0.1:{port}"\n')
    garage = [_program("garage"), "--config", "garage.toml"]

    def command(*words, check=True):
        return subprocess.run([*garage, *words], cwd=directory, env={}, capture_output=True, text=True, check=check)

    def prepare():
        if command("status", check=False).returncode != 0:
            return False
        command("layout", "assign", "--zone", "a", "--capacity", "1G", command("node", "id", "--quiet").stdout[:16])
        command("layout", "apply", "--version", "1")
        command("key", "import", "--yes", keys.access_key, keys.secret_key)
        return command("key", "allow", "--create-bucket", keys.access_key)

    return _running(directory, [*garage, "server"], Server(port, keys), prepare=prepare)
