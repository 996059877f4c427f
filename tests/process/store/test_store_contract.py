"""What every store must do, over a directory, the stand-ins' S3, Blob Storage and Cloud Storage, moto, Azurite,
MinIO, SeaweedFS and Garage."""

import contextlib
import dataclasses
import filecmp
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.clouds.azure import AzureCloud
from lab.clouds.azure.azurite import Relay, run_azurite
from lab.clouds.azure.nodes import blob_driver, signed_blob_driver
from lab.clouds.aws import Cloud, faults
from lab.drivers import StoreDriver
from lab.clouds.gce import Gcp
from lab.clouds.aws.moto import run_moto
from lab.clouds.s3_servers import run_garage, run_minio, run_seaweedfs


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    with run_moto(tmp_path_factory.mktemp("moto")) as server:
        server.s3 = server.client("s3")
        yield server


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    with run_azurite(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with run_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="module")
def seaweedfs(tmp_path_factory):
    with run_seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture(scope="module")
def garage(tmp_path_factory):
    with run_garage(tmp_path_factory.mktemp("garage")) as server:
        yield server


def s3_driver(bucket, url, credentials):
    config = f"[Node]\nPlatform=none\n[Endpoints]\nS3={url}\n"
    return StoreDriver(f"s3://{bucket}/prod", config, credentials.environment)


class Backends:
    """Each method makes an empty store called `name`, and gives a function from a name to a driver."""

    def __init__(self, request, stack):
        self.fixture, self.enter = request.getfixturevalue, stack.enter_context
        self.name = "acme-" + secrets.token_hex(4)
        self.cloud = None  # the stand-in that takes faults, if there is one

    def file(self):
        directory = self.fixture("tmp_path")
        (directory / self.name).mkdir()
        return lambda name: StoreDriver(f"file://{directory / name}")

    def s3_like_ceph(self):
        return self.s3(etags="bare")

    def s3_ignoring_bare_etags(self):
        return self.s3(etags="quoted")

    def s3_with_object_lock_in_an_opt_in_region(self):
        return self.s3(locked=True, opt_in=True, region="af-south-1")

    def s3(self, **traits):
        self.cloud = self.enter(Cloud())
        vars(self.cloud.s3.create_bucket(self.name)).update(traits)
        user = self.cloud.add_user()
        return lambda name: s3_driver(name, self.cloud.url, user)

    def moto(self, check_signatures=False):
        server = self.fixture("moto")
        server.check_signatures(check_signatures)
        server.s3.create_bucket(Bucket=self.name)
        return lambda name: s3_driver(name, server.url, server.credentials)

    def moto_checking_signatures(self):
        return self.moto(check_signatures=True)

    def real(self, program):
        server = self.fixture(program)
        server.create_bucket(self.name)
        return lambda name: s3_driver(name, server.url, server.credentials)

    def minio(self):
        return self.real("minio")

    def seaweedfs(self):
        return self.real("seaweedfs")

    def garage(self):
        return self.real("garage")

    def gcs(self):
        self.cloud = self.enter(Gcp())
        self.cloud.storage.create_bucket(self.name)
        config = "[Node]\nPlatform=gce\n" + self.cloud.endpoints(self.cloud.add_instance())
        return lambda name: StoreDriver(f"gs://{name}/prod", config)

    def blob(self):
        self.cloud = self.enter(AzureCloud())
        self.cloud.blob.create_container(self.name)
        return lambda name: blob_driver(self.cloud, self.cloud.add_instance(), name)

    def azurite(self):
        server = self.fixture("azurite")
        server.create_container(self.name)
        return lambda name: signed_blob_driver((self.cloud or server).url, server.signature, name)

    def azurite_relayed(self):
        self.cloud = self.enter(Relay(self.fixture("azurite")))
        return self.azurite()


def long(*names):
    return [pytest.param(name, marks=pytest.mark.long) for name in names]


SOUND = ["file", "s3", "s3_like_ceph", "s3_with_object_lock_in_an_opt_in_region", "moto", "moto_checking_signatures",
         "gcs", "blob", "azurite"]

# Garage and this MinIO ignore conditions. They still serve for snapshots and reports.
with_conditions = pytest.mark.parametrize("connect", [*SOUND, *long("seaweedfs")], indirect=True)


@pytest.fixture(params=[*SOUND, *long("minio", "seaweedfs", "garage")])
def connect(request):
    """Opens one more process on the same, empty store; or, given a name, on one that is not there."""
    with contextlib.ExitStack() as stack:
        backends = Backends(request, stack)
        driver_for = getattr(backends, request.param)()

        def connect(name=backends.name):
            return stack.enter_context(driver_for(name))

        connect.cloud = backends.cloud
        yield connect


@with_conditions
def test_an_object_is_created_once(connect):
    store = connect()
    assert store.get("a/roster.json").outcome == "absent"
    assert store.put("a/roster.json", "first é\n").outcome == "written"
    assert store.put("a/roster.json", "second").outcome == "conflict"
    assert connect().get("a/roster.json").body == "first é\n"
    assert store.get("a/other").outcome == "absent"


@with_conditions
def test_a_swap_needs_the_current_version(connect):
    store = connect()
    store.put("k", "one")
    first = store.get("k").version
    assert store.put("k", "two", first).outcome == "written"
    assert store.put("k", "three", first).outcome == "conflict"
    assert store.get("k").body == "two"

    assert store.put("missing", "x", first).outcome == "conflict"
    assert store.get("missing").outcome == "absent"


def test_sizes_from_nothing_to_the_limit_are_kept_whole(connect):
    store = connect()
    for size in (0, 256 * 1024):
        assert store.put(f"k{size}", "x" * size).outcome == "written"
        assert store.get(f"k{size}").body == "x" * size
    beyond = store.put("big", "x" * (256 * 1024 + 1))
    assert beyond.outcome == "refused" and "256 KiB" in beyond.error


def test_a_key_cannot_leave_the_store(connect):
    store = connect()
    for key in ("../x", "/x", "a//b", "a/", ".lock", "a b", ""):
        assert store.put(key, "x").outcome == store.get(key).outcome == "refused"


def test_a_store_that_is_not_there_is_never_empty(connect, tmp_path):
    store = connect("mistyped")
    for reply in (store.get("k"), store.put("a/k", "x"), store.prove()):
        assert reply.outcome in ("unknown", "refused") and "mistyped" in reply.error
    assert not (tmp_path / "mistyped").exists()


@pytest.mark.parametrize("connect", [*SOUND, "seaweedfs"], indirect=True)
def test_the_proof_passes_and_can_be_repeated(connect):
    store = connect()
    assert [store.prove().outcome for _ in range(2)] == ["proven", "proven"]


@pytest.mark.parametrize("connect, offence", [("garage", "it took a stale write"),
                                              ("minio", "it replaced an object that was not there")],
                         indirect=["connect"])
def test_a_real_store_that_ignores_a_condition_is_refused(connect, offence):
    for proof in (connect().prove(), connect().prove()):
        assert proof.outcome == "refused" and offence in proof.error


with_faults = pytest.mark.parametrize("connect", ["s3", "gcs", "blob", "azurite_relayed"], indirect=True)


def is_write(request):
    return request.method != "GET"


@with_faults
def test_a_lost_reply_is_resolved_by_reading(connect):
    store, version = connect(), None
    for body in ("created", "swapped"):
        connect.cloud.inject(faults.lose_reply(), when=is_write)
        assert store.put("k", body, version).outcome == "unknown"
        assert store.put("k", body, version).outcome == "conflict"
        seen = store.get("k")
        assert seen.body == body
        version = seen.version


@with_faults
def test_a_store_that_ignores_conditions_is_refused(connect):
    connect.cloud.inject(faults.ignore_conditions(), when=is_write, times=None)
    proof = connect().prove()
    assert proof.outcome == "refused" and "ignores the conditions" in proof.error


def striped_file(path, size):
    """Sparse, with a different mark in every MiB, so that a piece that is lost or misplaced shows."""
    with path.open("wb") as file:
        for offset in range(0, size, 1 << 20):
            file.seek(offset)
            file.write(secrets.token_bytes(64))
        file.truncate(size)
    return path


@pytest.mark.parametrize("size", [0, 300_000, (33 << 20) + 1])
def test_a_large_object_comes_back_whole(connect, tmp_path, size):
    store, sent, got = connect(), striped_file(tmp_path / "sent", size), tmp_path / "got"
    assert store.download("big/one.db", got).outcome == "absent"
    store.put("big/one.db", "to be replaced")
    assert store.upload("big/one.db", sent).outcome == "written"
    assert connect().download("big/one.db", got).outcome == "found"
    assert filecmp.cmp(sent, got, shallow=False)


# moto refuses the signature of any query that holds a slash, botocore's too; test_store_s3_large.py makes up for it.
def test_a_listing_has_what_is_directly_in_a_directory_until_it_is_removed(connect, request):
    if "moto" in request.node.callspec.params["connect"]:
        request.getfixturevalue("moto").check_signatures(False)
    store = connect()
    assert (store.list("a").outcome, store.list("a").names) == ("listed", [])
    for key in ("a/2.db", "a/1.db", "a/deeper/3.db", "ab/4.db", "5.db"):
        store.put(key, "x")
    assert store.list("a").names == ["1.db", "2.db"]
    assert [store.remove("a/1.db").outcome for _ in range(2)] == ["removed", "removed"]
    assert store.list("a").names == ["2.db"] and store.get("a/1.db").outcome == "absent"


def test_large_objects_obey_the_rules_on_keys_sizes_and_missing_stores(connect, tmp_path):
    small, got = striped_file(tmp_path / "small", 10), tmp_path / "got"
    for store, key, cause in ((connect(), "../x", "cannot name"), (connect("mistyped"), "a/k", "mistyped")):
        for reply in (store.upload(key, small), store.download(key, got), store.list(key), store.remove(key)):
            assert reply.outcome in ("unknown", "refused") and cause in reply.error
    with small.open("wb") as file:
        file.truncate((64 << 30) + 1)
    assert "64 GiB" in connect().upload("k", small).error
    small.unlink()


# moto checks a condition and writes in two steps, so it cannot referee a race.
RACING = ["file", "s3", "s3_like_ceph", "s3_ignoring_bare_etags", "minio", "gcs", "blob", "azurite"]


@pytest.mark.parametrize("connect", [*RACING, *long("seaweedfs")], indirect=True)
def test_of_simultaneous_creators_one_wins(connect):
    stores = [connect() for _ in range(6)]
    for key in map(str, range(8)):
        for number, store in enumerate(stores):
            store.send(op="put", key=key, body=str(number))
        winners = [str(number) for number, store in enumerate(stores) if store.receive().outcome == "written"]
        assert winners == [stores[0].get(key).body]


@pytest.mark.parametrize("connect", [*RACING, "seaweedfs"], indirect=True)
def test_racing_writers_lose_no_update(connect):
    def count_up(store):
        wins = 0
        while wins < 15:
            seen = store.get("deep/counter")
            outcome = store.put("deep/counter", str(int(seen.body or 0) + 1), seen.version).outcome
            assert outcome != "refused"
            wins += outcome == "written"

    stores = [connect() for _ in range(6)]
    with ThreadPoolExecutor(len(stores)) as pool:
        list(pool.map(count_up, stores))
    assert stores[0].get("deep/counter").body == "90"


@pytest.mark.parametrize("program", ["minio", *long("seaweedfs")])
def test_a_real_bucket_with_object_lock_takes_every_kind_of_write(request, program, tmp_path):
    server = request.getfixturevalue(program)
    server.create_bucket("locked", ObjectLockEnabledForBucket=True)
    server.s3.put_object_lock_configuration(Bucket="locked", ObjectLockConfiguration={
        "ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}})
    with s3_driver("locked", server.url, server.credentials) as store:
        replies = [store.put("k", "one"), store.put("k", "two", store.get("k").version),
                   store.upload("large", striped_file(tmp_path / "large", (33 << 20) + 1))]
        assert [(reply.outcome, reply.error) for reply in replies] == [("written", "")] * 3
    assert server.s3.head_object(Bucket="locked", Key="prod/k")["ObjectLockMode"] == "COMPLIANCE"


def test_moto_refuses_a_wrong_secret_and_holds_what_we_wrote(moto):
    moto.check_signatures(True)
    moto.s3.create_bucket(Bucket="signed")
    with s3_driver("signed", moto.url, dataclasses.replace(moto.credentials, secret_key="wrong")) as store:
        assert "SignatureDoesNotMatch" in store.put("k", "forged").error
    with s3_driver("signed", moto.url, moto.credentials) as store:
        assert store.put("k", "a=b&c").outcome == "written"
    assert moto.s3.get_object(Bucket="signed", Key="prod/k")["Body"].read() == b"a=b&c"
