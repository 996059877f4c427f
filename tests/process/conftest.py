"""Fixtures for tests that run muster as a process."""

import pytest

from lab.cloud import Cloud
from lab.drivers import AGENT
from lab.local import Group


@pytest.fixture
def cloud():
    with Cloud() as cloud:
        yield cloud


@pytest.fixture
def group(tmp_path, cloud):
    with Group(tmp_path, cloud, AGENT) as group:
        yield group
