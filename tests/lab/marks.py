"""Marks that run a scenario over each engine. The fixtures `group` and `voters` follow them."""

import pytest

each_engine = pytest.mark.parametrize("engine", ["etcd", "swarm", "nomad"])

# For what concerns the engine's own process, flags or TLS: muster neither launches dockerd nor certifies it.
each_launched_engine = pytest.mark.parametrize("engine", ["etcd", "nomad"])
