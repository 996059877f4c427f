"""A real kube-apiserver on a loopback address, with a certificate from `muster client-cert`."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest

from lab.wait import until

PORT = 16443
CLIENT = "apiserver"


def program(name):
    if "KUBERNETES_BIN" not in os.environ:
        pytest.skip("Kubernetes is not installed; scripts/test fetches it")
    return Path(os.environ["KUBERNETES_BIN"], name)


class ApiServer:
    """with ApiServer(node, address) as api: api.start(etcd_addresses)

    The node issues the certificate once, here; every later start uses the same one."""

    def __init__(self, node, address):
        self.binary = program("kube-apiserver")
        self.directory = node.group.directory / "kubernetes"
        self.credentials = self.directory / "etcd"
        self.log_file = self.directory / "log"
        self.address = address
        self.process = None
        self.token = secrets.token_hex(16)

        issued = node.muster("client-cert", CLIENT, "--out", self.credentials)
        assert issued.returncode == 0, issued.stderr
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "accounts.key"],
                       cwd=self.directory, check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, etcd_addresses):
        """Returns once it is ready."""
        flags = {
            "etcd-servers": ",".join(f"https://{address}:2379" for address in etcd_addresses),
            "etcd-cafile": self.credentials / "ca.crt",
            "etcd-certfile": self.credentials / f"{CLIENT}.crt",
            "etcd-keyfile": self.credentials / f"{CLIENT}.key",
            "bind-address": self.address, "advertise-address": self.address, "secure-port": PORT,
            "endpoint-reconciler-type": "none", "cert-dir": "serving", "token-auth-file": "tokens.csv",
            "service-account-key-file": "accounts.key", "service-account-signing-key-file": "accounts.key",
            "service-account-issuer": "https://kubernetes.invalid", "service-cluster-ip-range": "10.96.0.0/24",
        }
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen([self.binary, *(f"--{name}={value}" for name, value in flags.items())],
                                            cwd=self.directory, env={}, stdout=log, stderr=log)
        return self.wait_ready()

    def wait_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log_file.read_text()[-4000:]
            return self.kubectl("get", "--raw", "/readyz", check=False) == "ok"

        until(is_ready, "kube-apiserver to be ready", timeout=300, longest_pause=2)
        return self

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def kubectl(self, *arguments, check=True):
        result = subprocess.run(
            [program("kubectl"), f"--server=https://{self.address}:{PORT}", f"--token={self.token}",
             f"--certificate-authority={self.directory}/serving/apiserver.crt", "--request-timeout=90s", *arguments],
            env={"HOME": str(self.directory)}, stdin=subprocess.DEVNULL, text=True, capture_output=True, check=False)
        if check and result.returncode != 0:
            raise RuntimeError(f"kubectl {' '.join(arguments)}: {result.stderr}")
        return result.stdout

    def write(self, name, value):
        self.kubectl("create", "configmap", name, f"--from-literal=value={value}")

    def objects(self):
        """{name: value} of what write() has made."""
        listing = json.loads(self.kubectl("get", "configmaps", "--output=json"))
        return {item["metadata"]["name"]: item["data"]["value"] for item in listing["items"]}
