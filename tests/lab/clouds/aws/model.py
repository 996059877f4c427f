"""The records that the services share."""

import secrets
from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING, Optional

if TYPE_CHECKING:
    from .iam import Policy

ACCOUNT = "123456789012"


@dataclass(frozen=True)
class Credentials:
    access_key: str
    secret_key: str
    token: Optional[str] = None
    expires: Optional[float] = None
    instance: Optional[str] = None
    account: str = ACCOUNT

    @classmethod
    def static(cls, account: str = ACCOUNT) -> "Credentials":
        return cls("AKIA" + secrets.token_hex(8).upper(), secrets.token_urlsafe(30), account=account)

    @classmethod
    def temporary(cls, instance: str, expires: float, account: str = ACCOUNT) -> "Credentials":
        token = secrets.token_urlsafe(900) + "+/="  # as long and as awkward as real ones
        return cls("ASIA" + secrets.token_hex(8).upper(), secrets.token_urlsafe(30), token, expires, instance,
                   account)

    @property
    def environment(self) -> dict[str, str]:
        variables = {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": self.secret_key}
        return {**variables, "AWS_SESSION_TOKEN": self.token} if self.token else variables


@dataclass
class Instance:
    """A VM. Every field may be changed while the cloud runs."""

    id: str
    address: str
    user_data: bytes | str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    metadata_tags: bool = False  # InstanceMetadataTags, which AWS also leaves off
    role: Optional[str] = "muster"
    credential_lifetime: float = 6 * 3600
    source: Optional[str] = None  # requests from this address are this instance's
    url: str = ""  # requests to this listener are this instance's
    port: int = 0
    tokens: dict[str, float] = field(default_factory=dict)  # IMDS token: expiry
    credentials: Optional[Credentials] = None
    state: str = "running"  # or pending, stopping, stopped, shutting-down, terminated
    unlisted: float = 0  # how many more EC2 listings leave it out; math.inf for all
    zone: str = "a"  # what follows the region in its zone's name
    target_state: Optional[str] = None  # where Auto Scaling is taking it
    spot: bool = False
    spot_action: Optional[str] = None  # terminate, stop or hibernate
    account: str = ACCOUNT  # EC2 lists it only to callers of the same one
    policy: Optional["Policy"] = None  # what its role may do; None allows everything


@dataclass(frozen=True)
class Signal:
    """One verdict that reached the cloud. Repeats are listed too, so that tests can count them."""

    kind: str  # cloudformation, lifecycle-hook, wait-condition or webhook
    node: str
    status: str  # success or failure
    reason: str = ""
    target: str = ""  # stack/resource, or the webhook's name
    accepted: bool = True  # false when CloudFormation answered with an error
    time: float = field(default_factory=monotonic)
