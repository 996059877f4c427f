"""Marks that run a scenario over each engine. The fixtures `group` and `voters` follow them."""

import pytest

# Nomad promotes a server only every 10 s, so most of its runs are too slow for CI.
each_engine = pytest.mark.parametrize("engine", ["etcd", pytest.param("nomad", marks=pytest.mark.long)])
each_engine_in_ci = pytest.mark.parametrize("engine", ["etcd", "nomad"])
