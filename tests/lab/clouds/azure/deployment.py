"""packaging/azure, deployed in the stand-in: the roles and the user data that cluster.bicep loads."""

import json

from lab.clouds.engines import blanks
from lab.drivers import ROOT

from .blob import ACCOUNT, CONTAINERS
from .model import GROUP, Identity, ScaleSet

PACKAGING = ROOT / "packaging/azure"
HOST = "prod.muster.internal"


class Deployment:
    """By default as with guestAgent=false, so that there is a verdict to see.

    `user_data`, `identity` and `scale_set` are the voters'."""

    def __init__(self, cloud, mode="Flexible", allow_attach=False, engine="etcd", guest_agent=False):
        roles = json.loads((PACKAGING / "roles.json").read_text())
        container = f"{CONTAINERS}/muster"
        scopes = {"store": container, "peers": GROUP, **({"attach": GROUP} if allow_attach else {})}
        self.cloud, self.engine, self.guest_agent = cloud, engine, guest_agent
        self.container = cloud.blob.create_container("muster")
        self.store = f"azblob://{ACCOUNT}/muster/cluster"
        self.scale_sets = {"voter": ScaleSet("prod", mode), "worker": ScaleSet("prod-workers", mode)}
        self.identities = {
            "voter": Identity(grants=[(action, scope) for role, scope in scopes.items()
                                      for action in roles[role]["actions"] + roles[role]["dataActions"]]),
            "worker": Identity("workers", [(action, f"{container}/{path}".rstrip("/"))
                                           for action in roles["worker"]["dataActions"]
                                           for path in roles["worker"]["paths"][action.rpartition("/")[2]]]),
        }
        self.scale_set, self.identity = self.scale_sets["voter"], self.identities["voter"]
        self.user_data = self.user_data_of("voter")

    def user_data_of(self, role, engine=None):
        text = (PACKAGING / "user-data.conf").read_text().format(
            identity=self.identities[role].resource, account=ACCOUNT, name="prod",
            **blanks(engine or self.engine, role, 3, HOST))
        return text if self.guest_agent else text + "[Signal]\nType=azure\n\n"

    def launch(self, role="voter", **fields):
        """Takes the fields of Vm."""
        return self.cloud.add_instance(**{"user_data": self.user_data_of(role), "scale_set": self.scale_sets[role],
                                          "identities": [self.identities[role]], **fields})
