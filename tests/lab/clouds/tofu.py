"""OpenTofu, with none of this machine's settings or credentials."""

import os
import subprocess

import pytest


def run_tofu(directory, *words, **environment):
    """Returns what it printed."""
    if not os.environ.get("TOFU"):
        pytest.skip("OpenTofu is not installed: TOFU is not set")
    (directory / ".terraformrc").touch()
    result = subprocess.run([os.environ["TOFU"], *words, "-no-color"], cwd=directory, capture_output=True, text=True,
                            env={"HOME": str(directory), "PATH": os.defpath, **environment}, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
