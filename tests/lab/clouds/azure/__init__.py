"""A stand-in Azure: metadata, the wire server, Resource Manager and Blob Storage.

    with AzureCloud() as cloud:
        deployment = Deployment(cloud)  # the shipped roles and user data
        vm = deployment.launch(address="10.0.0.11")
        ...  # run the agent with cloud.endpoints(vm) in its configuration
"""

from .cloud import AzureCloud
from .deployment import Deployment
from .model import GROUP, Identity, ScaleSet

__all__ = ["GROUP", "AzureCloud", "Deployment", "Identity", "ScaleSet"]
