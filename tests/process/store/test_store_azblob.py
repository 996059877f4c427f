"""azblob:// beyond the contract of every store: identities, refusals and faults."""

import pytest

from lab.clouds.azure import AzureCloud, Deployment, Identity
from lab.clouds.azure.blob import ACCOUNT, blob_refusal
from lab.clouds.azure.nodes import blob_driver, signed_blob_driver
from lab.clouds.aws import faults


@pytest.fixture
def cloud():
    with AzureCloud() as cloud:
        yield cloud


@pytest.fixture
def deployment(cloud):
    return Deployment(cloud)


@pytest.fixture
def store(cloud, deployment):
    with blob_driver(cloud, deployment.launch()) as store:
        yield store


def refuse(status, code):
    return lambda request, apply: blob_refusal(status, code)


def test_one_of_several_identities_is_chosen_by_client_id_or_resource_id(cloud, deployment):
    ours = deployment.identity
    vm = deployment.launch(identities=[Identity("monitor", grants=[]), ours])

    def read(identity):
        with blob_driver(cloud, vm, node=f"AzureIdentity={identity}\n" if identity else "") as store:
            return store.get("k")

    assert read(ours.client_id).outcome == read(ours.resource).outcome == "absent"
    assert "if it has several, choose with AzureIdentity=" in read(None).error
    assert "assign that identity to the VM" in read(Identity().client_id).error
    assert f"containers/blobs/read on azblob://{ACCOUNT}/muster/prod/k" in read(vm.identities[0].client_id).error


def test_the_shipped_role_reaches_its_own_container_alone(cloud, deployment, store, tmp_path):
    (tmp_path / "snapshot").write_text("x")
    replies = store.upload("snapshots/1", tmp_path / "snapshot"), store.list("snapshots"), store.remove("snapshots/1")
    assert [reply.outcome for reply in replies] == ["written", "listed", "removed"]
    cloud.blob.create_container("other")
    with blob_driver(cloud, deployment.launch(), "other") as other:
        assert "AuthorizationPermissionMismatch" in other.put("k", "x").error


def test_a_token_is_kept_until_it_is_refused(cloud, store):
    assert [store.get("k").outcome for _ in range(3)] == ["absent"] * 3
    assert len(cloud.tokens) == 1
    cloud.tokens.clear()
    assert store.get("k").outcome == "absent"


@pytest.mark.parametrize("fault", [
    faults.reply(404), faults.reply(404, "<Error><Code>BlobNotFound</Code></Error>"), refuse(503, "ServerBusy"),
    refuse(412, "LeaseIdMissing"), faults.reply(412), faults.reply(200, "a portal", {"ETag": '"1"'}), faults.drop(),
])
def test_no_other_answer_is_taken_for_a_value_an_absence_or_a_conflict(cloud, store, fault):
    cloud.inject(fault, service="blob", times=2)
    assert store.get("k").outcome == store.put("k", "x").outcome == "unknown"


def test_an_object_beyond_the_limit_is_not_read(deployment, store):
    store.put("k", "")
    deployment.container.objects["prod/k"] = b"x" * (256 * 1024 + 1)
    assert "256 KiB" in store.get("k").error


def test_a_block_is_sent_again_and_a_failed_upload_leaves_the_old_object(cloud, store, tmp_path):
    (tmp_path / "new").write_text("new")
    store.put("k", "old")
    rule = cloud.inject(refuse(500, "OperationTimedOut"), times=5, when=lambda request: "blocklist" in request.target)
    assert store.upload("k", tmp_path / "new").outcome == "unknown" and store.get("k").body == "old"
    cloud.inject(faults.lose_reply(), when=lambda request: "blockid" in request.target)
    assert store.upload("k", tmp_path / "new").outcome == "written" and store.get("k").body == "new"
    assert len(rule.hits) == 5


def test_a_listing_is_followed_over_its_pages(store):
    names = [f"{number}.db" for number in range(5)]
    for name in names:
        store.put(f"snapshots/{name}", "x")
    assert store.list("snapshots").names == names


@pytest.mark.parametrize("signature, cause", [
    (None, "needs a shared access signature"), ("sig=secret#x", "must be a URL's query"), ("?sig=secret", "HTTP 401"),
])
def test_off_azure_a_signature_is_needed_and_never_shown(cloud, signature, cause):
    with signed_blob_driver(cloud.url, signature, "muster") as store:
        error = store.get("k").error
    assert cause in error and "secret" not in error and cloud.requests_to("imds") == []
