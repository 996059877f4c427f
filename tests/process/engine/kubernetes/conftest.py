import pytest

from lab.local.kubernetes import kubernetes_group


@pytest.fixture
def group(tmp_path):
    with kubernetes_group(tmp_path) as group:
        yield group
