"""A real kube-apiserver on a cluster that muster made."""

import base64
import json

from lab.local.balancer import Balancer
from lab.engines.kubernetes import ApiServer

HEALTH_PORT = 18643


def test_objects_survive_the_replacement_of_every_member(group):
    front = group.address(200)
    group.configure(Node={"HealthPort": HEALTH_PORT}, Etcd={"ServerNames": front})
    old = group.form(3)
    old_ids = set(old[0].etcd_members())
    written = {"first": "before any replacement"}

    with Balancer(group, front, HEALTH_PORT), ApiServer(old[0], group.address(201)) as api:
        api.start([front])
        api.write("first", written["first"])

        for leaver in old:
            newcomer = group.add().start().wait_ready()
            leaver.wait(lambda: leaver.muster("leave", "--yes").returncode == 0, "left")
            leaver.kill()

            api.wait_ready()
            written[f"after-{leaver.name}"] = newcomer.name
            api.write(f"after-{leaver.name}", newcomer.name)
            assert api.objects() == written

    members = newcomer.etcd_members()
    assert len(members) == 3 and not old_ids & set(members)
    for name, value in written.items():
        stored = json.loads(newcomer.etcdctl("get", f"/registry/configmaps/default/{name}", "-w", "json"))
        assert value.encode() in base64.b64decode(stored["kvs"][0]["value"])
