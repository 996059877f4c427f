"""packaging/azure, as far as it can be checked offline."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from lab.clouds.azure.deployment import PACKAGING, SIGNAL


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
    result = bicep(tmp_path, "build", PACKAGING / "etcd.bicep")
    assert (result.returncode, result.stderr) == (0, "")

    variables = json.loads(result.stdout)["variables"]
    assert json.loads((PACKAGING / "roles.json").read_text()) in variables.values()
    assert (PACKAGING / "user-data.conf").read_text() in variables.values() and SIGNAL in variables["userData"]
    assert f"HealthPort={variables['healthExtension']['properties']['settings']['port']}\n" in \
        (PACKAGING / "user-data.conf").read_text()
