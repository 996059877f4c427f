"""Three `muster run` processes on loopback become one etcd cluster, and tell a webhook."""

import os
import time

from lab.clouds.aws import Cloud
from lab.demo import follow, heading, show, show_command
from lab.local import Group


def main(directory):
    with Cloud() as cloud, Group(directory, cloud, os.environ["MUSTER"]) as group:
        began = time.monotonic()
        nodes = [group.add().start() for _ in range(3)]
        heading("The first node's configuration; the others differ in id, address and directory")
        show(nodes[0].config.read_text())
        heading("Three nodes start together")
        follow({node.name: node.log for node in nodes}, cloud, began)

        nodes[0].wait(lambda: nodes[0].status()["cluster"]["voters"] == 3, "saw three voters")
        show_command(nodes[0].name, "muster status", nodes[0].muster("status", "--wait").stdout)
        show_command(nodes[0].name, "etcdctl member list", nodes[0].etcdctl("member", "list"))
