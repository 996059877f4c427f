"""Our signer and our stand-in's checker, each against botocore."""

import dataclasses
import random
import re
import string
import time

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import botocore.session
import pytest
from botocore.exceptions import ClientError

from lab.clouds.aws import Cloud
from lab.drivers import Driver
from lab.clouds.aws.moto import aws_client

AWKWARD = string.ascii_letters + string.digits + " +=&%?#~*'()!:@$,;é日"


def text(chance, alphabet, most):
    return "".join(chance.choices(alphabet, k=chance.randint(1, most)))


def generate_request(chance):
    service = chance.choice(["s3", "s3", "ec2", "cloudformation"])
    names = ["Content-Type", "If-Match", "X-Amz-Meta-A", "x-amz-meta-a-b", "X-AMZ-META-A1", "x-amz-meta-ab"]
    request = {
        "service": service,
        "method": chance.choice(["GET", "PUT", "POST", "DELETE"]),
        "region": chance.choice(["us-east-1", "cn-north-1", "us-gov-west-1", "auto"]),
        "base": chance.choice([None, "http://127.0.0.1:9000", "https://s.test/", "http://[::1]:81/a%20b/c"]),
        "headers": [f"{name}:  {text(chance, 'ab:;,= ', 12)}x "
                    for name in chance.sample(names, chance.randrange(6))],
        "body": chance.choice(["", text(chance, AWKWARD + "\n", 2000)]),
        "access_key": text(chance, string.ascii_uppercase, 20),
        "secret_key": text(chance, string.ascii_letters + "+/", 100),
        "token": chance.choice([None, text(chance, string.ascii_letters + "+/=", 1500)]),
        "time": chance.randrange(4_000_000_000),
    }
    if service == "s3":
        key = "/".join(text(chance, AWKWARD, 10) for _ in range(chance.randint(1, 3)))
        request.update(bucket=chance.choice(["acme", "acme.org"]), key=key)
    return request


def botocore_headers(request, url):
    """What add_auth() does, but at the request's time."""
    credentials = botocore.credentials.Credentials(
        request["access_key"], request["secret_key"], request["token"])
    kind = botocore.auth.S3SigV4Auth if request["service"] == "s3" else botocore.auth.SigV4Auth
    signer = kind(credentials, request["service"], request["region"])
    headers = dict(header.split(":", 1) for header in request["headers"])
    theirs = botocore.awsrequest.AWSRequest(request["method"], url, headers, request["body"].encode())
    theirs.context["timestamp"] = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(request["time"]))
    signer._modify_request_before_signing(theirs)
    signature = signer.signature(signer.string_to_sign(theirs, signer.canonical_request(theirs)), theirs)
    return signer._inject_signature_to_request(theirs, signature).headers


def test_signatures_equal_botocores():
    with Driver("aws") as driver:
        for seed in range(1000):
            request = generate_request(random.Random(seed))
            ours = driver.call(**request)
            theirs = botocore_headers(request, ours.url)
            assert f"Authorization: {theirs['Authorization']}" in ours.headers, seed


@pytest.mark.parametrize("service", ["ec2", "cloudformation"])
def test_host_names_equal_botocores_in_every_region(service):
    resolver = botocore.session.Session()._get_internal_component("endpoint_resolver")
    regions = [region for partition in resolver.get_available_partitions()
               for region in resolver.get_available_endpoints(service, partition)]
    assert len(regions) > 25
    with Driver("aws") as driver:
        for region in regions:
            host = resolver.construct_endpoint(service, region)["hostname"]
            assert driver.call(service=service, region=region).url == f"https://{host}/"


@pytest.fixture
def cloud():
    with Cloud() as cloud:
        cloud.s3.create_bucket("acme")
        yield cloud


def test_the_stand_in_serves_botocore(cloud):
    stack = cloud.cloudformation.create_stack("prod")
    vm = cloud.add_instance(tags={"a&b": "<c>"})
    s3, ec2, cloudformation = (aws_client(service, cloud.url, cloud.role_credentials(vm))
                               for service in ("s3", "ec2", "cloudformation"))

    chance = random.Random(0)
    for key in (text(chance, AWKWARD, 30) for _ in range(10)):
        s3.put_object(Bucket="acme", Key=key, Body=key.encode())
        assert s3.get_object(Bucket="acme", Key=key)["Body"].read() == cloud.s3.buckets["acme"].objects[key]
        s3.delete_object(Bucket="acme", Key=key)
        with pytest.raises(s3.exceptions.NoSuchKey):
            s3.get_object(Bucket="acme", Key=key)

    [reservation] = ec2.describe_instances(InstanceIds=[vm.id])["Reservations"]
    assert reservation["Instances"][0]["Tags"] == [{"Key": "a&b", "Value": "<c>"}]

    signal = {"StackName": stack.id, "LogicalResourceId": "Group", "UniqueId": vm.id, "Status": "SUCCESS"}
    cloudformation.signal_resource(**signal)
    with pytest.raises(ClientError, match="ValidationError.*already exists"):
        cloudformation.signal_resource(**signal)
    assert [signal.accepted for signal in cloud.signals] == [True, False]


@pytest.mark.parametrize("change, code", [
    ({"secret_key": "wrong"}, "SignatureDoesNotMatch"),
    ({"access_key": "AKIAUNKNOWN"}, "InvalidAccessKeyId"),
    ({"token": None}, "InvalidAccessKeyId"),
])
def test_the_stand_in_refuses_wrong_credentials(cloud, change, code):
    credentials = dataclasses.replace(cloud.role_credentials(cloud.add_instance()), **change)
    with pytest.raises(ClientError, match=re.escape(f"({code})")):
        aws_client("s3", cloud.url, credentials).put_object(Bucket="acme", Key="k", Body=b"x")
    assert not cloud.s3.buckets["acme"].objects
