"""packaging/hetzner, as far as it can be checked without Hetzner's provider."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from lab.clouds.hetzner.deployment import DIRECTORY, configuration
from lab.drivers import AGENT

CONFIGURATION = "/etc/muster/muster.conf.d/50-cluster.conf"
VARIABLES = {"image": "1", "ssh_keys": [], "ssh_ranges": [], "read_only_token": "TheToken", "bucket": "acme",
             "s3_endpoint": "https://s3.example.com", "s3_region": "us-east-1",
             "voter_keys": {"access": "voter", "secret": "v"}, "worker_keys": {"access": "worker", "secret": "w"}}


def tofu(directory, *words, stdin=None):
    if not os.environ.get("TOFU"):
        pytest.skip("OpenTofu is not installed: TOFU is not set")
    result = subprocess.run([os.environ["TOFU"], *words, "-no-color"], cwd=directory, input=stdin, text=True,
                            capture_output=True, env={"HOME": str(directory), "PATH": os.defpath}, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def user_data(directory, engine):
    """By server. The volumes' ids are all that it takes from main.tf."""
    copy = shutil.copytree(DIRECTORY, directory / "hetzner")
    tofu(copy, "fmt", "-check", "-diff")
    (copy / "main.tf").write_text("locals {\n  volume_ids = [101, 102, 103]\n}\n")
    (copy / "terraform.tfvars.json").write_text(json.dumps({**VARIABLES, "engine": engine}))
    shown = tofu(copy, "console", stdin="nonsensitive(jsonencode(local.user_data))")
    texts = json.loads(json.loads(shown.strip().splitlines()[-1]))
    assert all(text.startswith("#cloud-config\n") for text in texts.values())
    return {name: yaml.safe_load(text) for name, text in texts.items()}


@pytest.mark.parametrize("engine, mount_point", [("etcd", "etcd"), ("swarm", "docker"), ("nomad", "nomad")])
def test_each_server_gets_a_valid_configuration_and_only_its_own_secrets(tmp_path, engine, mount_point):
    servers = user_data(tmp_path, engine)
    assert {file["permissions"] for each in servers.values() for file in each["write_files"]} == {"0600"}
    voter, worker = ({file["path"]: file["content"] for file in servers[name]["write_files"]}
                     for name in ("voter-1", "worker"))

    volume = f"[Volume data]\nDevice=hetzner:102\nWhere=/var/lib/{mount_point}"
    assert voter[CONFIGURATION] == configuration(engine, VARIABLES["s3_endpoint"], volume)
    assert voter["/etc/muster/hetzner-token"] == "TheToken" and "TheToken" not in str(worker)
    assert worker["/etc/credstore/muster.aws-credentials"] == "aws_access_key_id = worker\naws_secret_access_key = w\n"
    for files in (voter, worker)[:1 if engine == "etcd" else 2]:
        (tmp_path / "muster.conf").write_text(files[CONFIGURATION])
        checked = subprocess.run([AGENT, "check", tmp_path / "muster.conf"], capture_output=True, text=True)
        # It looks for the programs last, once the configuration has passed.
        assert checked.returncode == 0 or "which is not installed" in checked.stderr, checked.stderr
