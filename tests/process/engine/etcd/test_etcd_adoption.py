"""What muster adopt checks of etcd alone."""

import json
import subprocess

import pytest

from lab.engines import request

QUOTA = 8 * 2 ** 30


@pytest.mark.parametrize("source", ["flag", "environment", "file"])
def test_a_setting_that_the_member_would_lose_is_named_until_it_is_an_option(group, source):
    node = group.add(Etcd={"TLS": "off"})
    client, peer = (f"http://{node.address}:{port}" for port in (2379, 2380))
    flags = {"name": "old", "data-dir": str(node.data), "listen-client-urls": client, "advertise-client-urls": client,
             "listen-peer-urls": peer, "initial-advertise-peer-urls": peer, "initial-cluster": f"old={peer}",
             "enable-grpc-gateway": True, **({} if source == "environment" else {"quota-backend-bytes": QUOTA})}
    (node.directory / "etcd.yaml").write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in flags.items()))
    arguments = ["--config-file", "etcd.yaml"] if source == "file" else [f"--{key}={flags[key]}" for key in flags]
    environment = {"ETCD_QUOTA_BACKEND_BYTES": str(QUOTA)} if source == "environment" else {}

    def adopt():
        node.write_config()
        return node.muster("adopt", "--yes", "--config", node.config)

    with subprocess.Popen([group.etcd, *arguments], cwd=node.directory, env=environment,
                          stderr=subprocess.DEVNULL) as by_hand:
        try:
            node.wait(lambda: request(node, 2379, "POST", "/v3/kv/put", {"key": "AQ=="})[0] == 200, "took a write")
            assert "add Option=quota-backend-bytes=" in adopt().stderr and group.roster() is None

            node.settings["Etcd"]["Option"] = f"quota-backend-bytes={QUOTA}"
            assert adopt().returncode == 0 and group.roster()["voters"][0]["node"] == node.name
        finally:
            by_hand.kill()
