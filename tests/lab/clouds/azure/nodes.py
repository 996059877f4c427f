"""The agent and its drivers as VMs of the stand-in."""

from lab.drivers import Driver, FleetDriver, StoreDriver

from .blob import ACCOUNT


def config_of(cloud, vm, node=""):
    return f"[Node]\nPlatform=azure\n{node}{cloud.endpoints(vm)}"


def blob_driver(cloud, vm, container="muster", node=""):
    return StoreDriver(f"azblob://{ACCOUNT}/{container}/prod", config_of(cloud, vm, node))


def signed_blob_driver(url, signature, container):
    """On a machine that is no Azure VM."""
    return StoreDriver(f"azblob://{ACCOUNT}/{container}/prod", f"[Node]\nPlatform=none\n[Endpoints]\nBlob={url}\n",
                       {"AZURE_STORAGE_SAS_TOKEN": signature} if signature else {})


class AzureFleetDriver(FleetDriver):
    def __init__(self, cloud, vm):
        Driver.__init__(self, "fleet", config_of(cloud, vm))
