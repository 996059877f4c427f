"""From the start of three Nomad servers until all vote, beside bootstrap_expect with known addresses.

Neither has TLS or ACLs, and Raft and autopilot have Nomad's defaults.
"""

import contextlib
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from lab.bench import compare
from lab.clouds.aws import Cloud
from lab.engines import NOMAD_KEEPS_TO_ITSELF
from lab.local import Group
from lab.wait import until


@contextlib.contextmanager
def group_with_defaults():
    with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, \
            Group(directory, cloud, os.environ["MUSTER"], engine="nomad") as group:
        group.configure(Nomad={"TLS": "off", "ACL": "no"})
        (group.settings["Nomad"]["ConfigDirectory"] / "lab.hcl").write_text(NOMAD_KEEPS_TO_ITSELF)
        yield group


def with_muster():
    with group_with_defaults() as group:
        began = time.monotonic()
        for _ in range(3):
            group.add().start()
        signals = group.cloud.wait_for_signals(3, timeout=180)
        assert [signal.status for signal in signals] == ["success"] * 3, group.logs()
        return signals[-1].time - began


def sees_three_voters(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), opener.open(f"http://{address}:4646/v1/operator/raft/configuration") as reply:
        return sum(server["Voter"] for server in json.load(reply)["Servers"]) == 3


def by_nomad_alone():
    with group_with_defaults() as group, contextlib.ExitStack() as servers:
        addresses = [group.address(number) for number in (1, 2, 3)]
        began = time.monotonic()
        for address in addresses:
            settings = Path(group.directory, f"{address}.json")
            settings.write_text(json.dumps({
                "name": address, "data_dir": str(group.directory / address), "bind_addr": address,
                "advertise": dict.fromkeys(("http", "rpc", "serf"), address),
                "consul": {"server_auto_join": False, "client_auto_join": False},
                "server": {"enabled": True, "bootstrap_expect": 3,
                           "server_join": {"retry_join": addresses, "retry_interval": "2s"}}}))
            servers.callback(servers.enter_context(subprocess.Popen(
                [group.engine.binary, "agent", f"-config={group.settings['Nomad']['ConfigDirectory']}",
                 f"-config={settings}"], env={}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)).kill)
        until(lambda: all(map(sees_three_voters, addresses)), "three voters", 180, longest_pause=0.05)
        return time.monotonic() - began


compare("Forming 3 Nomad servers", {"muster": with_muster, "bootstrap_expect": by_nomad_alone})
