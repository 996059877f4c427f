"""The programs of tests/drivers, which are built beside the agent."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[2]
AGENT = Path(os.environ.get("MUSTER", ROOT / "build/plain/agent/muster"))
BUILD = AGENT.parents[1]
FAULTS = BUILD / "tests/drivers/libfaults.so"


def driver_path(name):
    return BUILD / "tests/drivers" / f"{name}-driver"


class Driver:
    """Inherits nothing from the environment, so no real credentials or proxy can reach it."""

    def __init__(self, name, *arguments, environment=None):
        self.process = subprocess.Popen(
            [driver_path(name), *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env=environment or {}, umask=0,
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.communicate()
        assert self.process.returncode in (0, -9)

    def send(self, **request):
        self.process.stdin.write(json.dumps(request) + "\n")
        self.process.stdin.flush()

    def receive(self):
        return SimpleNamespace(**json.loads(self.process.stdout.readline()))

    def call(self, **request):
        self.send(**request)
        return self.receive()


class StoreDriver(Driver):
    """An outcome is found, absent, written, conflict, proven, listed, removed, unknown (try again) or refused
    (for good)."""

    def __init__(self, url, config="[Node]\nPlatform=none\n", environment=None):
        super().__init__("store", url, config, environment=environment)

    def get(self, key):
        return self.call(op="get", key=key)

    def put(self, key, body, version=None):
        return self.call(op="put", key=key, body=body, version=version)

    def upload(self, key, path):
        return self.call(op="upload", key=key, path=str(path))

    def download(self, key, path):
        return self.call(op="download", key=key, path=str(path))

    def list(self, directory):
        return self.call(op="list", key=directory)

    def remove(self, key):
        return self.call(op="remove", key=key)

    def prove(self, node="n1"):
        return self.call(op="prove", key=node)


class FleetDriver(Driver):
    """An outcome is ok, yes (there is a notice), unknown (try again) or refused (for good)."""

    def __init__(self, endpoints, hook=None, environment=None, platform="aws"):
        cluster = f"[Cluster]\nType=etcd\nName=prod\nTerminationHook={hook}\n" if hook else ""
        super().__init__("fleet", f"[Node]\nPlatform={platform}\n{cluster}{endpoints}", environment=environment)

    def look_up(self, *ids):
        return self.call(op="look_up", ids=ids)

    def discover(self, selector):
        return self.call(op="discover", selector=selector)

    def outcome(self, operation):
        return self.call(op=operation).outcome
