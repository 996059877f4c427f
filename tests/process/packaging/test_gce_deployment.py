"""packaging/gce, as far as it can be checked without Google."""

import os
import shutil
import subprocess

import pytest

from lab.drivers import AGENT, StoreDriver
from lab.clouds.gce import Gcp
from lab.clouds.gce.deployment import BUCKET, DIRECTORY, Deployment

# The provider is mocked, so it lends its schemas and checks and calls nobody.
PLAN = """
mock_provider "google" {
  mock_resource "google_service_account" {
    defaults = { email = "etcd-voter@acme-prod.iam.gserviceaccount.com" }
  }
}

variables {
  project       = "acme-prod"
  region        = "us-central1"
  image         = "muster"
  network       = "default"
  subnetwork    = "default"
  client_ranges = ["10.0.0.0/8"]
}

run "plan" {
  command = plan

  assert {
    condition     = google_compute_instance_template.voter.metadata.muster == file("user-data")
    error_message = "The stand-in runs other user data."
  }
  assert {
    condition     = endswith(google_storage_bucket_iam_member.voter["cluster"].condition[0].expression, "/cluster/\\")")
    error_message = "The grant is not narrowed to its prefix."
  }
}
"""


@pytest.fixture
def deployment():
    with Gcp() as cloud:
        yield Deployment(cloud)


def test_opentofu_plans_it(deployment, tmp_path):
    if not os.environ.get("TOFU"):
        pytest.skip("OpenTofu is not installed: TOFU is not set")
    copy = shutil.copytree(DIRECTORY, tmp_path / "gce")
    (copy / "plan.tftest.hcl").write_text(PLAN)
    (copy / "user-data").write_text(deployment.user_data)
    for words in (["fmt", "-check", "-diff"], ["init", f"-plugin-dir={os.environ['TOFU_PLUGINS']}"], ["test"]):
        result = subprocess.run([os.environ["TOFU"], *words, "-no-color"], cwd=copy, capture_output=True, text=True,
                                env={"HOME": str(tmp_path), "PATH": os.defpath}, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
    assert "1 passed" in result.stdout


def test_the_user_data_is_valid(deployment, tmp_path):
    (tmp_path / "user-data").write_text(deployment.user_data)
    subprocess.run([AGENT, "check", tmp_path / "user-data"], check=True)


def test_a_voter_keeps_snapshots_and_leaves_reports_but_touches_nothing_else(deployment, tmp_path):
    config = "[Node]\nPlatform=gce\n" + deployment.cloud.endpoints(deployment.launch())
    (tmp_path / "snapshot").write_text("x")
    with StoreDriver(f"gs://{BUCKET}", config) as store:
        assert store.upload("cluster/snapshots/1.db", tmp_path / "snapshot").outcome == "written"
        assert store.list("cluster/snapshots").names == ["1.db"]
        assert store.remove("cluster/snapshots/1.db").outcome == "removed"
        assert store.put("reports/1.txt", "x").outcome == "written"
        for reply in (store.get("reports/1.txt"), store.remove("reports/1.txt"), store.put("other", "x")):
            assert "HTTP 403" in reply.error
