"""Certificates as real clients meet them: names, renewal, the operator's CA, and muster client-cert."""

import concurrent.futures
import itertools
import ssl
import stat
import threading
import time

import pytest

from lab.local.checks import assert_one_cluster
from lab.engines.pki import Authority, Pair, expiry, openssl, put, request

DAY = 86400


def own_pair(node):
    return Pair(node.data / "muster", "member")


def client_cert(node, directory, *options, name="app"):
    result = node.muster("client-cert", name, "--out", directory, *options)
    assert result.returncode == 0, result.stderr
    return Pair(directory, name)


def refusal(node, *arguments, status=1):
    result = node.muster("client-cert", *arguments)
    assert result.returncode == status, result.stderr
    return result.stderr


def provided(pair, side=""):
    return {"TLS": "provided", f"{side}CAFile": pair.ca, f"{side}CertFile": pair.certificate,
            f"{side}KeyFile": pair.key}


def test_certificates_renew_under_load_with_no_failed_request(group, tmp_path):
    # On a busy machine, an election would fail requests for a reason of its own.
    group.configure(Cluster={"CertificateLifetime": "20s"},
                    Etcd={"Option": ["election-timeout=5000", "strict-reconfig-check=false"]})
    nodes = group.form(3)
    client = client_cert(nodes[0], tmp_path / "client", "--lifetime", "20s")
    before = [(node.engine_pid(), own_pair(node).key.read_text()) for node in nodes]
    all_expired = max(expiry(pair.certificate) for pair in [client, *map(own_pair, nodes)]) + 1
    shown = {node: set() for node in nodes}
    done = threading.Event()

    def write(node):
        for count in itertools.count():
            if done.wait(0.05):
                return count
            shown[node].add(put(client.context(), node.address, f"{node.name}/{count}")["serialNumber"])

    def has_renewed():
        assert not [writer.result() for writer in writers if writer.done()]
        if expiry(client.certificate) - time.time() < 16:
            client_cert(nodes[0], tmp_path / "client", "--lifetime", "20s")
        return time.time() > all_expired and min(map(len, shown.values())) >= 4

    with concurrent.futures.ThreadPoolExecutor(len(nodes)) as pool:
        writers = [pool.submit(write, node) for node in nodes]
        try:
            nodes[0].wait(has_renewed, "renewed three times")
        finally:
            done.set()

    written = sum(writer.result() for writer in writers)
    assert len(nodes[0].etcdctl("get", "--prefix", "node", "--keys-only").split()) == written
    assert [(node.engine_pid(), own_pair(node).key.read_text()) for node in nodes] == before

    # Peers keep their connections, so only a returning one shows what the others now present.
    nodes[2].kill()
    nodes[2].start().wait_ready()
    assert_one_cluster(group, nodes)


def test_members_that_were_off_past_their_expiry_start_without_the_store(group):
    group.configure(Cluster={"CertificateLifetime": "10s"})
    nodes = group.form(2)
    nodes[0].write("kept", "yes")
    for node in nodes:
        node.kill()
    group.store.rename(group.directory / "unreachable")
    end = max(expiry(own_pair(node).certificate) for node in nodes)
    nodes[0].wait(lambda: time.time() > end + 1, "saw the certificates expire")

    group.configure(Cluster={"CertificateLifetime": None})
    for node in [node.start() for node in nodes]:
        assert node.wait_ready().read("kept") == "yes"
        assert expiry(own_pair(node).certificate) - time.time() == pytest.approx(90 * DAY, abs=3600)


def test_a_client_reaches_a_member_by_its_server_names(group, tmp_path):
    group.configure(Etcd={"ServerNames": "etcd.example.net, *.db.example.net 192.0.2.7"})
    node, = group.form(1)
    client = client_cert(node, tmp_path / "client")

    for name in ("etcd.example.net", "a.db.example.net", "192.0.2.7", node.address):
        put(client.context(), node.address, "key", name)
    with pytest.raises(ssl.SSLCertVerificationError):
        put(client.context(), node.address, "key", "other.example.net")

    request(own_pair(node).context(), node.address, "/members", port=2380)
    with pytest.raises(OSError):
        request(client.context(), node.address, "/members", port=2380)

    node.kill()
    group.configure(Etcd={"ServerNames": "other.example.net"})
    node.start().wait_ready()
    put(client.context(), node.address, "key", "other.example.net")
    with pytest.raises(ssl.SSLCertVerificationError):
        put(client.context(), node.address, "key", "etcd.example.net")


def test_client_cert(group, tmp_path):
    laptop = group.add(Cluster=None, Etcd=None)
    laptop.write_config()
    elsewhere = ("--config", laptop.config, "--store", f"file://{group.store}")
    assert "holds no cluster" in refusal(laptop, "app", "--out", tmp_path / "far", *elsewhere)

    node, = group.form(1)
    put(client_cert(laptop, tmp_path / "far", *elsewhere).context(), node.address, "key")

    group.store.rename(group.directory / "unreachable")
    client = client_cert(node, tmp_path / "near")
    assert sorted(path.name for path in client.key.parent.iterdir()) == ["app.crt", "app.key", "ca.crt"]
    assert stat.S_IMODE(client.key.stat().st_mode) == 0o600
    assert expiry(client.certificate) - time.time() == pytest.approx(365 * DAY, abs=3600)
    described = openssl("x509", "-in", client.certificate, "-noout", "-subject", "-ext", "extendedKeyUsage")
    assert "CN=app" in described.replace(" ", "") and "Client" in described and "Server" not in described
    openssl("verify", "-x509_strict", "-purpose", "sslclient", "-CAfile", client.ca, client.certificate)

    key = client.key.read_text()
    client_cert(node, tmp_path / "near", "--lifetime", "2d")
    assert client.key.read_text() == key
    assert expiry(client.certificate) - time.time() == pytest.approx(2 * DAY, abs=3600)
    put(client.context(), node.address, "key")

    for name in ("ca", "app"):
        other = Authority(tmp_path / name, name)
        kept = {path: path.read_bytes() for path in other.key.parent.iterdir()}
        assert f"{other.certificate} is not from this cluster's CA" in refusal(node, "app", "--out", tmp_path / name)
        assert {path: path.read_bytes() for path in other.key.parent.iterdir()} == kept

    out = ("--out", tmp_path / "never")
    for wrong in (["app"], out, ["../app", *out], ["ca", *out], ["LocalHost", *out], ["a" * 65, *out],
                  ["app", *out, "--lifetime", "soon"], ["app", *out, "--lifetime", "1s"]):
        refusal(node, *wrong, status=64)
    assert not out[1].exists()


@pytest.mark.parametrize("key", [("rsa:2048",), pytest.param(("ed25519",), marks=pytest.mark.long)], ids="".join)
def test_the_operators_ca_issues_everything_and_its_key_is_copied_nowhere(group, tmp_path, key):
    root = Authority(tmp_path / "pki", "root", days=3000)
    ca = Authority(tmp_path / "pki", parent=root, key=key, days=40)
    group.configure(Etcd={"CAFile": ca.certificate, "CAKeyFile": ca.key})
    nodes = group.form(2)
    assert_one_cluster(group, nodes)

    client = client_cert(nodes[1], tmp_path / "client")
    for pair in (client, *map(own_pair, nodes)):
        openssl("verify", "-CAfile", root.certificate, "-untrusted", ca.certificate, pair.certificate)
        assert expiry(pair.certificate) == expiry(ca.certificate)
    put(ca.issue("by-hand", ["192.0.2.7"]).context(), nodes[0].address, "key")

    secret = ca.key.read_text().splitlines()[1].encode()
    assert [path for path in tmp_path.rglob("*")
            if path.is_file() and path.stat().st_size < 100_000 and secret in path.read_bytes()] == [ca.key]
    assert "operator's CA" in refusal(nodes[0], "app", "--out", tmp_path / "far", "--store", f"file://{group.store}")
    stranger = group.add(Etcd={"CAFile": None, "CAKeyFile": None}).start()
    assert "founded with the operator's CAFile=, but this node has TLS=auto" in stranger.wait_failed()
    stranger.kill()

    ca.key.rename(tmp_path / "away")
    nodes[0].kill()
    nodes[0].start().wait_ready()
    assert f"cannot read {ca.key}" in nodes[0].status()["cluster"]["certificate_problem"]

    (tmp_path / "away").rename(ca.key)
    Authority(tmp_path / "pki", parent=root, days=400)
    nodes[0].kill()
    facts = nodes[0].start().wait_ready().status()["cluster"]
    assert (facts["certificate_problem"], facts["ca_expires"]) == (None, expiry(ca.certificate))
    assert facts["certificate_seconds_left"] == pytest.approx(90 * DAY, abs=3600)
    put(client_cert(nodes[0], tmp_path / "client").context(), nodes[0].address, "key")


def test_the_operators_ca_is_replaced_only_once_etcd_trusts_the_new_one(group, tmp_path):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new", "next", days=60)
    bundle, key = tmp_path / "ca.crt", tmp_path / "ca.key"

    def install(signer, *trusted):
        bundle.write_text("".join(each.certificate.read_text() for each in trusted))
        key.write_text(signer.key.read_text())

    def problem():
        return node.status()["cluster"]["certificate_problem"] or ""

    install(old, old)
    group.configure(Cluster={"Size": 1, "CertificateLifetime": "30s"}, Etcd={"CAFile": bundle, "CAKeyFile": key})
    node, = group.form(1)
    install(new, new)
    node.wait(lambda: "the CA has changed since etcd started" in problem(), "noticed the other CA")
    assert node.status()["cluster"]["health"] == "degraded"
    openssl("verify", "-no_check_time", "-CAfile", old.certificate, own_pair(node).certificate)

    node.kill()
    install(old, old, new)
    pid = node.start().wait_ready().engine_pid()
    install(new, old, new)
    node.wait(lambda: node.status()["cluster"]["ca_expires"] == expiry(new.certificate), "changed to the new CA")
    put(new.issue("app", ["192.0.2.7"]).context(), node.address, "key")
    assert (node.engine_pid(), problem()) == (pid, "")

    node.kill()
    group.configure(Etcd={"CAKeyFile": None, **provided(new.issue("by-hand", [node.address], days=9))})
    assert node.start().wait_ready().status()["cluster"]["certificate_expires"] == expiry(tmp_path / "new/by-hand.crt")


def test_provided_certificates_are_used_as_they_are_and_can_be_replaced(group, tmp_path):
    clients, peers = Authority(tmp_path / "clients"), Authority(tmp_path / "peers")
    group.configure(Cluster={"CertificateLifetime": "10s"})  # only so that it looks often
    nodes = [group.add(), group.add()]
    for node in nodes:
        node.settings = {"Etcd": {**provided(clients.issue(node.name, [node.address], days=20)),
                                  **provided(peers.issue(node.name, [node.address, "127.0.0.1"], days=25), "Peer")}}
        node.start()
    assert_one_cluster(group, [node.wait_ready() for node in nodes])
    assert not list(tmp_path.glob("*/data/muster/*.key"))

    node, pid = nodes[0], nodes[0].engine_pid()
    client = clients.issue("app", ["192.0.2.7"])
    assert node.status()["cluster"]["certificate_expires"] == expiry(tmp_path / "clients/node1.crt")
    renewed = clients.issue(node.name, [node.address], days=28)
    shown = put(client.context(), node.address, "key")
    assert ssl.cert_time_to_seconds(shown["notAfter"]) == expiry(renewed.certificate)
    node.wait(lambda: node.status()["cluster"]["certificate_expires"] == expiry(tmp_path / "peers/node1.crt"),
              "reported the certificate that now ends first")
    assert node.engine_pid() == pid

    node.kill()
    clients.issue(node.name, ["192.0.2.7"])
    node.start()
    facts = node.wait(lambda: (facts := node.status()["cluster"]) and facts["live"] and facts, "started etcd")
    assert "lacks the alternative name" in facts["certificate_problem"]
    node.wait_log("no alternative certificate subject name")
    clients.issue(node.name, [node.address])
    node.wait_ready()


def test_unusable_files_fail_at_once_and_claim_nothing(group, tmp_path):
    ca, other = Authority(tmp_path / "pki"), Authority(tmp_path / "other")
    address = group.address(1)
    good = ca.issue("good", [address])
    locked, both = tmp_path / "locked.key", tmp_path / "both.pem"
    openssl("pkey", "-in", ca.key, "-aes128", "-passout", "pass:secret", "-out", locked)
    both.write_text(ca.certificate.read_text() + ca.key.read_text())
    cases = {
        f"lacks the alternative name IP:{address}": provided(ca.issue("elsewhere", ["192.0.2.7"])),
        "both serverAuth and clientAuth": provided(ca.issue("server", [address], usage="serverAuth")),
        "the key is not that of the certificate": {**provided(good), "KeyFile": ca.key},
        "does not vouch": {**provided(good), "PeerCAFile": other.certificate},
        "larger than the limit": {**provided(good), "CertFile": "/dev/zero"},
        "no certificate in PEM form belongs to the key": {"CAFile": ca.certificate, "CAKeyFile": other.key},
        "is no CA's": {"CAFile": good.certificate, "CAKeyFile": good.key},
        "has a passphrase": {"CAFile": ca.certificate, "CAKeyFile": locked},
        "holds a private key": {"CAFile": both, "CAKeyFile": both},
    }
    for words, settings in cases.items():
        node = group.add(address=address, Etcd=settings).start()
        assert words in node.wait_failed()
        node.kill()
    assert group.roster() is None


def test_check_names_what_is_wrong(group):
    cases = {
        "TLS=provided needs CAFile=, CertFile= and KeyFile=": {"TLS": "provided", "CAFile": "/a"},
        "needs both CAFile= and CAKeyFile=": {"CAFile": "/a"},
        "CertFile= has no effect with TLS=auto": {"CertFile": "/a"},
        "ServerNames= has no effect with TLS=off": {"TLS": "off", "ServerNames": "a"},
        "go together": {**provided(Pair("/pki", "a")), "PeerKeyFile": "/a"},
        "with no port or scheme": {"ServerNames": "etcd.example.net:2379"},
        "at most 32 names": {"ServerNames": [f"n{number}" for number in range(33)]},
    }
    for words, settings in cases.items():
        node = group.add(Etcd=settings)
        node.write_config()
        result = node.muster("check", node.config)
        assert result.returncode == 78 and result.stderr.startswith(f"{node.config}:") and words in result.stderr
