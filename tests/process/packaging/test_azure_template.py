"""packaging/azure, as far as it can be checked offline."""

import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.clouds.azure import AzureCloud
from lab.clouds.azure.blob import ACCOUNT, ACTION
from lab.clouds.azure.deployment import HOST, PACKAGING, Deployment
from lab.clouds.azure.nodes import config_of
from lab.clouds.engines import ROLES, assert_workers_are_confined, checked


@pytest.fixture
def cloud():
    with AzureCloud() as cloud:
        yield cloud


def bicep(home, *arguments):
    if not os.environ.get("BICEP"):
        pytest.skip("Bicep is not installed: BICEP is not set")
    prefix = Path(os.environ["BICEP"]).parents[1]  # conda's launcher needs these
    environment = {"HOME": str(home), "CONDA_PREFIX": str(prefix), "DOTNET_ROOT": str(prefix / "lib/dotnet"),
                   "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    return subprocess.run([os.environ["BICEP"], *arguments, "--no-restore", "--stdout"], env=environment, text=True,
                          capture_output=True, check=False)


def test_the_template_fits_azures_schemas_and_loads_what_the_stand_in_enforces(tmp_path):
    """A property that the schema does not know is only a warning."""
    result = bicep(tmp_path, "build", PACKAGING / "cluster.bicep")
    assert (result.returncode, result.stderr) == (0, "")

    template = json.loads(result.stdout)
    assert json.loads((PACKAGING / "roles.json").read_text()) in template["variables"].values()
    scale_set = template["resources"]["voterSet"]["properties"]["template"]
    assert f"HealthPort={scale_set['variables']['healthExtension']['properties']['settings']['port']}\n" in \
        (PACKAGING / "user-data.conf").read_text()
    assert "'repairAction', 'Restart'" in json.dumps(scale_set)


def test_bicep_composes_the_user_data_and_the_condition_that_the_stand_in_uses(cloud, tmp_path):
    copy = shutil.copytree(PACKAGING, tmp_path / "azure")
    shutil.copy(PACKAGING.parent / "engines.json", tmp_path)
    calls, expected = [], []
    for (engine, role), guest_agent in itertools.product(ROLES, [True, False]):
        deployment = Deployment(cloud, engine=engine, guest_agent=guest_agent)
        cluster = (f"{{ engine: '{engine}', name: 'prod', account: '{ACCOUNT}', host: '{HOST}', size: 3, "
                   f"guestAgent: {json.dumps(guest_agent)} }}")
        calls.append(f"userData({cluster}, '{role}', '{deployment.identities[role].resource}', '# {{name}}')")
        expected.append(deployment.user_data_of(role) + "# {name}")
    (copy / "probe.bicep").write_text("param texts array\nparam condition string\n")
    (copy / "probe.bicepparam").write_text(
        f"using 'probe.bicep'\nimport {{ userData, pathCondition }} from 'texts.bicep'\n"
        f"param texts = [{', '.join(calls)}]\n"
        "param condition = pathCondition(loadJsonContent('roles.json').worker.paths)\n")

    result = bicep(tmp_path, "build-params", copy / "probe.bicepparam")
    assert result.returncode == 0, result.stderr
    values = json.loads(json.loads(result.stdout)["parametersJson"])["parameters"]
    assert values["texts"]["value"] == expected
    assert values["condition"]["value"].replace(ACTION[:-1], "B") == (
        "((!(ActionMatches{'B/read'})) OR (@Resource[B:path] StringStartsWith 'cluster/roster.json' OR "
        "@Resource[B:path] StringStartsWith 'cluster/secrets/workers/')) AND "
        "((!(ActionMatches{'B/write'})) OR (@Resource[B:path] StringStartsWith 'reports/workers/'))")


@pytest.mark.parametrize("engine, role", ROLES)
def test_the_user_data_is_valid(cloud, tmp_path, engine, role):
    assert {f"Type={engine}", f"Role={role}"} <= checked(Deployment(cloud).user_data_of(role, engine), tmp_path)


def test_a_worker_reads_only_what_it_needs_to_join(cloud):
    deployment = Deployment(cloud, engine="nomad")
    voter, worker = (config_of(cloud, deployment.launch(role)) for role in ("voter", "worker"))
    assert_workers_are_confined(f"azblob://{ACCOUNT}/muster", voter, worker)
