"""moto, an implementation of AWS that is not ours, and botocore clients for it or for the stand-in."""

import contextlib
import json
import os
import re
import subprocess
import urllib.request

import botocore.config
import botocore.session
import pytest

from lab.clouds.aws import Credentials
from lab.wait import until


def aws_client(service, url, credentials, region="us-east-1"):
    """Keys and address are explicit, so botocore looks for neither."""
    return botocore.session.Session().create_client(
        service, region_name=region, endpoint_url=url, aws_access_key_id=credentials.access_key,
        aws_secret_access_key=credentials.secret_key, aws_session_token=credentials.token,
        config=botocore.config.Config(proxies={}, retries={"total_max_attempts": 1}, read_timeout=300),
    )


class Moto:
    def __init__(self, url):
        self.url = url
        iam = aws_client("iam", url, Credentials.static())
        policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
        iam.create_user(UserName="muster")
        iam.put_user_policy(UserName="muster", PolicyName="all", PolicyDocument=json.dumps(policy))
        key = iam.create_access_key(UserName="muster")["AccessKey"]
        self.credentials = Credentials(key["AccessKeyId"], key["SecretAccessKey"])

    def client(self, service):
        return aws_client(service, self.url, self.credentials)

    def check_signatures(self, enabled):
        """moto takes the number of requests to let through unchecked."""
        request = urllib.request.Request(
            f"{self.url}/moto-api/reset-auth", b"0" if enabled else b"inf", {"Content-Type": "text/plain"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


@contextlib.contextmanager
def run_moto(directory):
    program = os.environ.get("MOTO_SERVER")
    if not program:
        pytest.skip("moto is not installed: MOTO_SERVER is not set")
    log = directory / "moto.log"
    environment = {"AWS_EC2_METADATA_DISABLED": "true", "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}
    with log.open("w") as output:
        server = subprocess.Popen([program, "-H", "127.0.0.1", "-p", "0"], stdout=output, stderr=output,
                                  env=environment)

    def address():
        assert server.poll() is None, log.read_text()
        return re.search(r"Running on (http://127\.0\.0\.1:\d+)", log.read_text())

    try:
        yield Moto(until(address, "moto to listen")[1])
    finally:
        server.kill()
        server.wait()
