"""A Kubernetes cluster through its life: an upgrade, renewals, a rotation and a restore."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import threading

import pytest

from lab.drivers import AGENT
from lab.local import backups
from lab.local.backups import snapshot, succeed
from lab.local.checks import wait_verdict
from lab.local.kubernetes import CURRENT, OLDER, version
from lab.local.kubernetes_checks import MAPS, assert_one_kubernetes, cluster_uid, config_map, run_pod, uids

pytestmark = pytest.mark.long

KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
PROXY_SETTINGS = "/api/v1/namespaces/kube-system/configmaps/kube-proxy"
DNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"


def save_kubeconfig(group, text):
    path = group.directory / "kubeconfig"
    path.write_text(text)
    return path


@contextlib.contextmanager
def kubectl_writing(group, voters):
    """Through whichever of `voters` answers, as behind a balancer. Every acknowledged write must remain."""
    kubeconfig = save_kubeconfig(group, succeed(voters[0], "kubeconfig").stdout)
    acknowledged, ending = [], threading.Event()

    def write():
        for number in itertools.count():
            server = (live := list(voters))[number % len(live)]
            if group.kubectl(kubeconfig, f"--server=https://{server.address}:6443", "--request-timeout=20s", "create",
                             "configmap", f"write{number}").returncode == 0:
                acknowledged.append(f"write{number}")
            if ending.wait(2):
                return

    def wait_for_a_write():
        count = len(acknowledged)
        voters[0].wait(lambda: len(acknowledged) > count, "took a write")

    (writer := threading.Thread(target=write)).start()
    try:
        yield wait_for_a_write
        wait_for_a_write()
    finally:
        ending.set()
        writer.join()
    assert set(acknowledged) <= voters[0].items(MAPS).keys()


def recorded_version(voter):
    return "v" + json.loads(voter.etcdctl("get", "--print-value-only", "/muster/kubernetes"))["version"]


def age(path, authority, days):
    """Issues the certificate again, to expire so many days from now. A kubelet keeps its key in the same file."""
    key = path.read_text().partition("-----END CERTIFICATE-----\n")[2]
    command = ["openssl", "x509", "-copy_extensions", "copy"]
    request = subprocess.check_output([*command, "-x509toreq", "-in", path,
                                       "-signkey", path if key else path.with_suffix(".key")], text=True)
    path.write_text(subprocess.check_output(
        [*command, "-req", "-CA", authority.with_suffix(".crt"), "-CAkey", authority.with_suffix(".key"),
         "-days", str(days)], input=request, text=True) + key)


def rotate(voter, verb):
    """Returns what it printed. Nine restarts can outlast one command's patience."""
    said = ""
    for _ in range(20):
        result = voter.muster("rotate-ca", verb, "--yes", "--timeout", "50s")
        said += result.stdout + result.stderr
        if result.returncode != 75:
            break
    assert result.returncode == 0, said + voter.group.logs()
    return said


def test_a_roll_to_the_next_version_upgrades_the_cluster_and_keeps_the_operators_edits(group):
    group.use_aws()
    group.add_network_plugin()
    group.configure(Cluster={"WatchEvery": "2s"})
    group.release = OLDER
    worker = group.add_worker().start()
    voters = group.form(3)
    worker.wait_ready()
    uid = uids(voters[0])[worker.name]
    voters[0].api("DELETE", DNS, tolerate=[404])
    edited = voters[0].get(PROXY_SETTINGS)["data"]["config.conf"].replace('mode: ""', "mode: nftables")
    voters[0].api("PATCH", PROXY_SETTINGS, {"data": {"config.conf": edited}})

    group.release = CURRENT
    early = group.add_worker().start()
    assert "upgrade every control plane first" in wait_verdict(group, early).reason
    assert early.name not in voters[0].nodes()
    group.destroy(early)

    with kubectl_writing(group, voters) as wait_for_a_write:
        for old in list(voters):
            assert recorded_version(old) == version(OLDER)
            voters.extend(group.form(1))
            voters.remove(old)
            action = group.scaling.terminate(old.vm)
            old.wait(lambda action=action: action.result, "answered the termination hook")
            group.destroy(old)
            wait_for_a_write()
    first = voters[0]
    first.wait(lambda: recorded_version(first) == version(), "recorded the new version")
    assert first.get(PROXY)["spec"]["template"]["spec"]["containers"][0]["image"].endswith(version())
    assert "mode: nftables" in first.get(PROXY_SETTINGS)["data"]["config.conf"] and not first.get(DNS)
    assert "saved the snapshot" in first.log()

    run_pod(first, "after", worker.name)
    assert_one_kubernetes(group, voters, [worker, group.add_worker().start().wait_ready()])
    assert uids(first)[worker.name] == uid

    group.release = OLDER
    late = group.add().start()
    assert "cannot be downgraded" in wait_verdict(group, late).reason
    assert len(first.etcd_members()) == 3


def test_a_restore_brings_back_the_objects_and_the_keys(group):
    backups.use_vault(group)
    group.add_network_plugin()
    group.configure(Cluster={"Size": 1, "WatchEvery": "2s"})
    old, worker = group.add().start(), group.add_worker().start()
    old.wait_ready().create(MAPS, config_map("precious", kept="yes"))
    worker.wait_ready()
    from_afar = subprocess.check_output([AGENT, "kubeconfig", "--store", f"file://{group.store}"], text=True)
    kubeconfig, before = save_kubeconfig(group, from_afar), cluster_uid(old)
    token = old.api("POST", "/api/v1/namespaces/default/serviceaccounts/default/token", {"spec": {}})["status"]["token"]
    snapshot(old)

    old.kill()
    shutil.rmtree(group.store)
    group.store.mkdir()
    new = group.add(Etcd={"RestoreFrom": "latest"}).start().wait_ready()
    assert cluster_uid(new) == before
    shown = group.kubectl(kubeconfig, f"--server=https://{new.address}:6443", "get", "configmap", "precious", "-ojson")
    assert json.loads(shown.stdout)["data"] == {"kept": "yes"}, shown.stderr
    review = new.api("POST", "/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})
    assert review["status"].get("authenticated"), review

    run_pod(new, "returned", worker.name)
    new.wait(lambda: new.muster("remove", old.name, "--yes").returncode == 0, "missed the old control plane")
    assert_one_kubernetes(group, [new, *group.form(1)], [worker.wait_ready(), group.add_worker().start().wait_ready()])


def test_certificates_renew_in_turn_and_a_rotation_leaves_the_ca_of_kubernetes(group):
    group.configure(Cluster={"WatchEvery": "2s"})
    voters = group.form(3)
    pki = "/etc/kubernetes/pki"

    def read(name):
        return [voter.path(f"{pki}/{name}").read_text() for voter in voters]

    servers, authorities, etcds = read("apiserver.crt"), read("ca.crt"), read("etcd/ca.crt")
    with kubectl_writing(group, voters):
        for voter in voters:
            age(voter.path(f"{pki}/muster.crt"), voter.path(f"{pki}/ca"), days=30)
        for voter, before in zip(voters, servers):
            voter.wait_log("restarting kubernetes in its turn")
            voter.wait(lambda: voter.path(f"{pki}/apiserver.crt").exists() and
                       voter.path(f"{pki}/apiserver.crt").read_text() != before, "renewed")
        voters[0].wait(lambda: not any("turn" in entry for entry in group.roster()["voters"]), "saw the turns end")

        assert "The CA of Kubernetes" in rotate(voters[0], "begin")
        rotate(voters[0], "finish")
    assert read("ca.crt") == authorities
    assert all(now.count("BEGIN") == 1 and now != before for now, before in zip(read("etcd/ca.crt"), etcds))
    assert_one_kubernetes(group, [voter.wait_ready() for voter in voters])


def test_a_cluster_that_was_switched_off_until_its_certificates_expired_returns(group):
    group.add_network_plugin()
    group.configure(Cluster={"Size": 1, "WatchEvery": "2s"})
    voter, worker = group.add().start(), group.add_worker().start()
    worker.wait_ready()
    before = uids(voter.wait_ready())
    voter.kill()
    worker.kill()

    authority = voter.path("/etc/kubernetes/pki/ca")
    leaves = [voter.path(f"/etc/kubernetes/pki/{name}.crt") for name in ("muster", "apiserver")]
    leaves += [node.path(str(node.path(KUBELET_CERTIFICATE).readlink())) for node in (voter, worker)]
    for leaf in leaves:
        age(leaf, authority, days=0)

    worker.start()
    voter.start().wait_ready()
    run_pod(voter, "after", worker.wait_ready().name)
    assert uids(voter) == before


def test_the_last_api_server_gets_no_turn_but_renews_before_it_expires(group):
    group.configure(Cluster={"Size": 2, "WatchEvery": "2s"})
    first, other = group.form(2)
    other.path("/images/kube-apiserver").unlink()
    os.kill(other.pid_of("kube-apiserver"), signal.SIGKILL)
    assert first.muster("maintenance", "begin", "--timeout", "10s").returncode == 75
    assert "no other control plane has an API server" in first.log()

    server, etcd = first.pid_of("kube-apiserver"), first.engine_pid()
    age(first.path("/etc/kubernetes/pki/muster.crt"), first.path("/etc/kubernetes/pki/ca"), days=1)
    first.wait(lambda: first.pid_of("kube-apiserver") not in (None, server), "restarted its API server")
    assert first.wait_ready().engine_pid() == etcd and first.log().count("out of turn") == 1
