"""What is particular to gs://, and its faults."""

import pytest

from lab.clouds.aws import faults
from lab.drivers import StoreDriver
from lab.clouds.gce import Gcp, Grant


@pytest.fixture
def cloud():
    with Gcp() as cloud:
        cloud.bucket, cloud.vm = cloud.storage.create_bucket("acme"), cloud.add_instance()
        yield cloud


@pytest.fixture
def store(cloud):
    with StoreDriver("gs://acme/prod", "[Node]\nPlatform=gce\n" + cloud.endpoints(cloud.vm)) as store:
        yield store


def test_a_lost_reply_is_resolved_by_reading(cloud, store):
    cloud.inject(faults.lose_reply(), method="POST")
    assert [store.put("k", "mine").outcome for _ in range(2)] == ["unknown", "conflict"]
    assert store.get("k").body == "mine"


def test_a_write_that_arrives_late_cannot_undo_a_later_one(cloud, store):
    store.put("k", "one")
    version, late = store.get("k").version, faults.ApplyLate()
    cloud.inject(late, method="POST")
    assert [store.put("k", body, version).outcome for body in ("late", "one")] == ["unknown", "written"]
    assert [reply.status for reply in late.release()] == [412]


def test_a_store_that_ignores_conditions_is_refused(cloud, store):
    cloud.inject(faults.ignore_conditions(), service="storage", times=None)
    reply = store.prove()
    assert reply.outcome == "refused" and "ignores the conditions" in reply.error


def test_the_proof_passes_at_one_write_a_second(cloud, store):
    cloud.bucket.write_interval = 1
    assert store.prove().outcome == "proven"


@pytest.mark.parametrize("fault", [
    faults.reply(404, "No such object: acme/prod/k"), faults.reply(200, "<html>Sign in</html>"),
    faults.reply(200, "{}"), faults.reply(500, "x", {"x-goog-generation": "1"}),
    faults.reply(302, "", {"Location": "/"}), faults.reply(200, "x" * (2 << 20), {"x-goog-generation": "1"}),
])
@pytest.mark.parametrize("times", [1, None])
def test_another_servers_answer_is_neither_content_nor_absence_nor_a_write(cloud, store, fault, times):
    store.put("k", "kept")
    for call in (lambda: store.get("k"), lambda: store.put("new", "x")):
        cloud.inject(fault, service="storage", times=times)
        assert call().outcome == "unknown"


def test_an_upload_is_sent_again(cloud, store, tmp_path):
    (tmp_path / "snapshot").write_text("whole")
    rule = cloud.inject(faults.reply(503), method="POST")
    assert store.upload("k", tmp_path / "snapshot").outcome == "written"
    assert rule.hits and store.get("k").body == "whole"


def test_a_download_that_is_denied_in_plain_text_is_a_denial(cloud, store):
    cloud.inject(faults.reply(403, "No storage.objects.get access", {"X-GUploader-UploadID": "a"}), service="storage")
    assert store.get("k").denied


def test_a_listing_is_followed_through_its_pages(cloud, store):
    cloud.page_size = 2
    for key in ("a/1", "a/2/x", "a/3/x", "a/4/x", "a/5", "a/6"):
        store.put(key, "")
    assert store.list("a").names == ["1", "5", "6"]
    assert store.get("a/2").outcome == store.get("a").outcome == "absent"


def test_a_missing_permission_names_the_action_and_the_object(cloud, store):
    store.put("k", "x")
    cloud.vm.grants = [Grant(["storage.objects.get", "storage.objects.create"])]
    assert "storage.objects.list on gs://acme/prod/other: HTTP 403" in store.get("other").error
    assert "delete on gs://acme/prod/k: HTTP 403" in store.put("k", "y", store.get("k").version).error


def test_elsewhere_the_token_comes_from_the_environment_and_no_metadata_server_is_asked(cloud):
    config = "[Node]\nPlatform=none\n" + cloud.endpoints(cloud.vm)
    with StoreDriver("gs://acme", config) as store:
        reply = store.get("k")
        assert reply.outcome == "refused" and "CLOUDSDK_AUTH_ACCESS_TOKEN" in reply.error
    with StoreDriver("gs://acme", config, {"CLOUDSDK_AUTH_ACCESS_TOKEN": cloud.user_token}) as store:
        assert store.put("k", "x").outcome == "written"
    assert cloud.bucket.objects == {"k": b"x"} and cloud.requests_to("metadata") == []
