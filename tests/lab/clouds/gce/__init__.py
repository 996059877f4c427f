"""A stand-in for Google Cloud: the metadata server, Compute Engine and Cloud Storage."""

from .cloud import Gcp
from .model import Disk, Grant

__all__ = ["Disk", "Gcp", "Grant"]
