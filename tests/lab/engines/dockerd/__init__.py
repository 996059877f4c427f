"""A stand-in for dockerd's swarm API. contract.py holds it to what the real one does."""

from lab.engines.dockerd.daemon import Daemon, Site

__all__ = ["Daemon", "Site"]
