"""Large objects and listings on the stand-in's S3: pages, faults, and botocore's view of the same calls."""

import pytest

from lab.clouds.aws import Cloud, faults
from lab.drivers import StoreDriver
from lab.clouds.aws.moto import aws_client

TWO_PARTS = (32 << 20) + 1


@pytest.fixture
def cloud():
    with Cloud() as cloud:
        cloud.bucket, cloud.user = cloud.s3.create_bucket("acme"), cloud.add_user()
        yield cloud


@pytest.fixture
def store(cloud):
    with StoreDriver("s3://acme/prod", "[Node]\nPlatform=none\n" + cloud.endpoints(), cloud.user.environment) as store:
        yield store


@pytest.fixture
def large(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(TWO_PARTS)
    return tmp_path / "large"


def test_a_listing_follows_its_pages_as_botocore_does(cloud, store):
    names = [f"{number}.db" for number in range(7)]
    cloud.bucket.objects.update({f"prod/a/{name}": b"" for name in [*names, "no key>"]})
    cloud.bucket.page_size = 3
    assert store.list("a").names == names

    pages = aws_client("s3", cloud.url, cloud.user).get_paginator("list_objects_v2")
    listed = pages.paginate(Bucket="acme", Prefix="prod/a/", Delimiter="/").search("Contents[].Key")
    assert list(listed) == sorted(cloud.bucket.objects)


@pytest.mark.parametrize("page", ["<html><body>Sign in</body></html>", "<ListBucketResult/>",
                                  "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"])
def test_a_page_that_does_not_say_that_it_is_the_last_is_no_empty_listing(cloud, store, page):
    cloud.inject(faults.reply(200, page), service="s3")
    assert store.list("a").outcome == "unknown"


def test_a_part_that_is_dropped_is_sent_again(cloud, store, large):
    rule = cloud.inject(faults.drop(), method="PUT", skip=1)
    assert store.upload("k", large).outcome == "written"
    assert rule.hits and len(cloud.bucket.objects["prod/k"]) == TWO_PARTS


def test_the_completing_call_is_sent_again(cloud, store, large):
    rule = cloud.inject(faults.reply(200, "<Error><Code>InternalError</Code></Error>"), method="POST", skip=1)
    assert store.upload("k", large).outcome == "written"
    assert rule.hits and len(cloud.bucket.objects["prod/k"]) == TWO_PARTS


def test_an_error_inside_a_200_that_lasts_fails_the_upload_and_leaves_no_parts(cloud, store, large):
    cloud.inject(faults.reply(200, " \n<Error><Code>InternalError</Code></Error>"), method="POST", skip=1, times=None)
    reply = store.upload("k", large)
    assert reply.outcome == "unknown" and "InternalError" in reply.error
    assert not cloud.bucket.objects and not cloud.bucket.uploads


def test_a_refusal_never_reaches_the_downloaded_file(cloud, store, tmp_path):
    cloud.inject(faults.reply(503, "<Error><Code>SlowDown</Code></Error>"), service="s3")
    assert store.download("k", tmp_path / "got").outcome == "unknown"
    assert (tmp_path / "got").read_bytes() == b""


@pytest.mark.long
def test_a_download_that_stands_still_ends(cloud, store, tmp_path):
    cloud.inject(faults.Hang(), service="s3")
    reply = store.download("k", tmp_path / "got")
    assert reply.outcome == "unknown" and "did not answer in time" in reply.error
