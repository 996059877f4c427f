"""A stand-in for Hetzner Cloud: its metadata service, and the servers and volumes of its API."""

from .cloud import PROJECT, Hetzner, Volume

__all__ = ["PROJECT", "Hetzner", "Volume"]
