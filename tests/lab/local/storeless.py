"""Clusters with Store=none, and the secrets that an operator carries."""

import shutil
import socket
import subprocess

from lab.drivers import AGENT


def without_store(group, count, founder=None, **sections):
    """Adds the voters that Peers= lists."""
    nodes = [group.add() for _ in range(count)]
    group.configure(Cluster={"Store": "none", "Size": count, "Peers": [node.address for node in nodes],
                             "Founder": None if founder is None else nodes[founder].address}, **sections)
    return nodes


def says(node, text):
    return node.wait(lambda: text in (detail := node.step("cluster")["detail"] or "") and detail, f"said {text!r}")


def switch_off(node):
    """A killed engine keeps its port for a moment."""
    node.kill()

    def refuses():
        with socket.socket() as probe:
            return probe.connect_ex((node.address, 4646 if node.group.engine.type == "nomad" else 2380)) != 0
    node.wait(refuses, "closed its port")


def rebuild(node):
    """As a new VM with the same name and address."""
    switch_off(node)
    for directory in (node.data, node.state):
        shutil.rmtree(directory, ignore_errors=True)
    return node


def export(node, *options):
    result = node.muster("secrets", "export", *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_secrets(node, action, text=""):
    node.write_config()
    return subprocess.run([AGENT, "secrets", action, "--config", node.config], env=node.environment(),
                          input=text, text=True, capture_output=True, check=False)


def secrets_import(node, text):
    return run_secrets(node, "import", text)


def credential(node, text):
    (node.directory / "muster.secrets").write_text(text)
    return {"CREDENTIALS_DIRECTORY": str(node.directory)}
