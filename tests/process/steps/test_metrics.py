"""What one alerts on, in muster status and on the health port, as Prometheus's own parser reads it."""

import http.client
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from lab.engines.pki import expiry

PORT = 18644


def scrape(node):
    """{name without muster_: sample}"""
    connection = http.client.HTTPConnection(node.address, PORT, timeout=60)
    connection.request("GET", "/metrics")
    reply = connection.getresponse()
    assert reply.status == 200 and reply.getheader("Content-Type") == "text/plain"
    families = list(text_string_to_metric_families(reply.read().decode()))
    connection.close()
    assert all(each.type == "gauge" and each.documentation and len(each.samples) == 1 for each in families)
    return {each.name.removeprefix("muster_"): each.samples[0] for each in families}


def wait_for(node, health, **expected):
    """Until the status and the metrics both say so."""
    def agree():
        facts, metrics = node.status()["cluster"], scrape(node)
        return (facts["health"] == health and metrics["healthy"].value == (health == "healthy") and
                all(metrics[name].value == value == (facts[name] or 0) for name, value in expected.items()))

    node.wait(agree, f"reported {health} with {expected}")


def test_status_and_metrics_follow_the_cluster(group):
    group.configure(Node={"HealthPort": PORT})
    first, = group.form(1)
    wait_for(first, "degraded", voters=1, voters_up=1, ready=1, leader=1)
    second, third = group.form(2)
    wait_for(first, "healthy", voters=3, voters_up=3, ready=1, live=1)

    facts, metrics = first.status()["cluster"], scrape(first)
    assert metrics["cluster_info"].labels == {"type": "etcd", "name": "prod", "role": "voter"}
    assert metrics["voters_expected"].value == 3
    assert metrics["last_look_timestamp_seconds"].value == pytest.approx(time.time(), abs=120)
    for name, file in (("certificate", "member.crt"), ("ca", "ca.crt")):
        end = expiry(first.data / "muster" / file)
        assert facts[f"{name}_expires"] == metrics[f"{name}_expiry_timestamp_seconds"].value == end
    assert facts["certificate_seconds_left"] == pytest.approx(facts["certificate_expires"] - time.time(), abs=120)
    assert (facts["snapshot_age_seconds"], metrics["last_snapshot_timestamp_seconds"].value) == (None, 0)
    assert facts["set_aside"] == metrics["data_set_aside"].value == 0

    third.kill()
    wait_for(first, "degraded", voters=3, voters_up=2, ready=1)
    first.wait(lambda: first.muster("remove", third.name, "--yes").returncode == 0, "removed the third")
    third.start().wait_ready()
    wait_for(third, "healthy", voters=3)
    assert third.status()["cluster"]["set_aside"] == scrape(third)["data_set_aside"].value == 1
    assert "copies of data set aside: 1" in third.muster("status").stdout

    second.kill()
    third.kill()
    wait_for(first, "unavailable", voters_up=0, ready=0, live=1, leader=0)


def test_what_a_node_lacks_is_left_out(group):
    group.configure(Node={"HealthPort": PORT})
    plain = group.add(Etcd={"TLS": "off"}).start()
    alone = group.add(Cluster=None, Etcd=None).start()

    assert list(scrape(alone.wait_ready())) == ["build_info"]
    assert not [name for name in scrape(plain.wait_ready()) if "expiry" in name]
    assert plain.status()["cluster"]["certificate_seconds_left"] is None
    assert "TLS=off" in plain.muster("client-cert", "app", "--out", group.directory / "client").stderr


def test_a_cluster_that_refuses_writes_is_not_healthy(group):
    group.configure(Node={"HealthPort": PORT}, Cluster={"Size": 1}, Etcd={"Option": "quota-backend-bytes=10000"})
    node, = group.form(1)
    wait_for(node, "healthy")
    node.etcdctl("put", "key", "x", check=False)
    wait_for(node, "degraded", ready=1)
    assert node.status()["cluster"]["alarm"] == "NOSPACE" and scrape(node)["alarm"].value == 1
    assert "defragment" not in node.log(), "there is nothing to gain"


def test_the_age_of_the_last_snapshot(group):
    group.configure(Node={"HealthPort": PORT}, Etcd={"SnapshotEvery": "1h"})
    began = int(time.time())
    node, = group.form(1)
    taken = node.wait(lambda: scrape(node)["last_snapshot_timestamp_seconds"].value, "took a snapshot")
    facts = node.wait(lambda: (facts := node.status()["cluster"])["last_snapshot"] and facts, "reported it")
    assert began <= taken == facts["last_snapshot"] <= taken + facts["snapshot_age_seconds"] <= time.time()
