"""packaging/azure, deployed in the stand-in: the roles and the user data that etcd.bicep loads."""

import json
from pathlib import Path

from .blob import ACCOUNT, CONTAINERS
from .model import GROUP, Identity, ScaleSet

PACKAGING = Path(__file__).resolve().parents[4] / "packaging/azure"
SIGNAL = "\n[Signal]\nType=azure\n"


class Deployment:
    """As with guestAgent=false, so that there is a verdict to see."""

    def __init__(self, cloud, mode="Flexible", allow_attach=False):
        roles = json.loads((PACKAGING / "roles.json").read_text())
        scopes = {"store": f"{CONTAINERS}/muster", "peers": GROUP, **({"attach": GROUP} if allow_attach else {})}
        self.cloud = cloud
        self.container = cloud.blob.create_container("muster")
        self.scale_set = ScaleSet("prod", mode)
        self.identity = Identity(grants=[(action, scope) for role, scope in scopes.items()
                                         for action in roles[role]["actions"] + roles[role]["dataActions"]])
        self.user_data = (PACKAGING / "user-data.conf").read_text().format(
            identity=self.identity.resource, account=ACCOUNT, name="prod", size=3) + SIGNAL

    def launch(self, **fields):
        """Takes the fields of Vm."""
        return self.cloud.add_instance(**{"user_data": self.user_data, "scale_set": self.scale_set,
                                          "identities": [self.identity], **fields})
