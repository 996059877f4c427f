"""Three servers and a client, as `muster run` processes on loopback, become one Nomad cluster and run a job."""

import os
import subprocess
import time

from lab.clouds.aws import Cloud
from lab.demo import follow, heading, show, show_command
from lab.local import Group
from lab.engines.nomad_jobs import Job


def main(directory):
    with Cloud() as cloud, Group(directory, cloud, os.environ["MUSTER"], engine="nomad") as group:
        began = time.monotonic()
        first, *_ = (group.add().start() for _ in range(3))
        with_client = subprocess.run([*group.engine.client_launcher, "true"], check=False).returncode == 0
        if with_client:
            group.add_worker().start()
        else:
            heading("This machine allows no user namespace, so the demo has no client and no job")
        heading("The first server's configuration; the others differ in id, address and directory")
        show(first.config.read_text())
        heading("The nodes start together; Nomad gives new servers their vote after about 10 s")
        follow({node.name: node.log for node in group.nodes}, cloud, began)

        token = {"NOMAD_TOKEN": group.engine.token(first)}
        show_command(first.name, "muster members", first.muster("members").stdout)
        show_command(first.name, "nomad operator raft list-peers",
                     group.engine.cli(first, "operator", "raft", "list-peers", environment=token))
        if with_client:
            Job(first, 1).wait_healthy(first)
            show_command(first.name, "nomad job allocs hold",
                         group.engine.cli(first, "job", "allocs", "hold", environment=token))
