"""EBS: DescribeVolumes, AttachVolume and DetachVolume."""

import copy
import secrets
from dataclasses import dataclass, field
from typing import Callable, Optional
from xml.sax.saxutils import escape

from .ec2 import Ec2
from .errors import ApiError
from .model import Instance
from .query import only_parameters, page, passes_filters


@dataclass
class Volume:
    """Every field may be changed while the cloud runs."""

    id: str
    tags: dict[str, str] = field(default_factory=dict)
    zone: str = "a"
    multi_attach: bool = False
    encrypted: bool = False
    snapshot: str = ""
    status: str = "available"  # while it has no holder; or creating, error, deleting
    holder: Optional[str] = None
    device: str = "/dev/sdf"
    attachment: str = "attached"  # while it has a holder; or attaching, detaching, busy

    @property
    def serial(self) -> str:
        return self.id.replace("-", "")


class Ebs:
    def __init__(self, region: str, instances: dict[str, Instance], ec2: Ec2):
        self._region, self._instances, self._ec2 = region, instances, ec2
        self._frozen: Optional[list[Volume]] = None
        self.volumes: dict[str, Volume] = {}
        self.slow = False  # operations then stay unfinished until finish()
        self.other_devices: set[str] = set()  # names that instance store has taken on every instance
        self.on_attached: Callable[[Volume, Instance], None] = lambda volume, instance: None
        ec2.actions.update(DescribeVolumes=self._describe, AttachVolume=self._attach,
                           DetachVolume=self._detach)

    def create_volume(self, **fields) -> Volume:
        volume = Volume("vol-0" + secrets.token_hex(8), **fields)
        self.volumes[volume.id] = volume
        return volume

    def held_by(self, instance: Instance) -> list[Volume]:
        return [volume for volume in self.volumes.values() if volume.holder == instance.id]

    def freeze_listings(self) -> None:
        """Until thaw_listings(), they show the volumes as they are now."""
        self._frozen = copy.deepcopy(list(self.volumes.values()))

    def thaw_listings(self) -> None:
        self._frozen = None

    def finish(self, volume: Volume) -> None:
        if volume.attachment == "attaching":
            volume.attachment = "attached"
            self.on_attached(volume, self._instances[volume.holder or ""])
        elif volume.attachment in ("detaching", "busy"):
            volume.holder, volume.attachment = None, "attached"

    def _attribute(self, volume: Volume, name: str) -> list[str]:
        if name.startswith("tag:"):
            return [value for key, value in volume.tags.items() if key == name.removeprefix("tag:")]
        known = {"volume-id": [volume.id], "attachment.instance-id": [volume.holder] if volume.holder else []}
        if name not in known:
            raise ApiError(400, "InvalidParameterValue", f"The filter '{name}' is invalid")
        return known[name]

    @staticmethod
    def _attachment(volume: Volume) -> str:
        return (f"<volumeId>{volume.id}</volumeId><instanceId>{volume.holder}</instanceId>"
                f"<device>{volume.device}</device><status>{volume.attachment}</status>")

    def _item(self, volume: Volume) -> str:
        tags = "".join(f"<item><key>{escape(key)}</key><value>{escape(value)}</value></item>"
                       for key, value in volume.tags.items())
        attachments = f"<item>{self._attachment(volume)}</item>" if volume.holder else ""
        return (f"<item><attachmentSet>{attachments}</attachmentSet><volumeId>{volume.id}</volumeId>"
                f"<availabilityZone>{self._region}{volume.zone}</availabilityZone>"
                f"<status>{'in-use' if volume.holder else volume.status}</status><tagSet>{tags}</tagSet>"
                f"<encrypted>{str(volume.encrypted).lower()}</encrypted><snapshotId>{volume.snapshot}</snapshotId>"
                f"<multiAttachEnabled>{str(volume.multi_attach).lower()}</multiAttachEnabled></item>")

    def _describe(self, form: dict[str, str]) -> str:
        only_parameters(form, r"Filter\.\d+\.(Name|Value\.\d+)|MaxResults|NextToken")
        volumes = list(self.volumes.values()) if self._frozen is None else self._frozen
        size = min(self._ec2.page_size, int(form.get("MaxResults", 500)))
        candidates, token = page(volumes, form.get("NextToken"), size)
        items = "".join(self._item(volume) for volume in candidates
                        if passes_filters(form, lambda name: self._attribute(volume, name)))
        return f"<volumeSet>{items}</volumeSet>" + (f"<nextToken>{token}</nextToken>" if token else "")

    def _named(self, form: dict[str, str]) -> Volume:
        if form["VolumeId"] not in self.volumes:
            raise ApiError(400, "InvalidVolume.NotFound", f"The volume '{form['VolumeId']}' does not exist.")
        return self.volumes[form["VolumeId"]]

    def _begin(self, volume: Volume, attachment: str) -> str:
        volume.attachment = attachment
        reply = self._attachment(volume)
        if not self.slow:
            self.finish(volume)
        return reply

    def _attach(self, form: dict[str, str]) -> str:
        only_parameters(form, "VolumeId|InstanceId|Device")
        volume, instance, device = self._named(form), self._instances[form["InstanceId"]], form["Device"]
        if volume.zone != instance.zone:
            raise ApiError(400, "InvalidVolume.ZoneMismatch", f"{volume.id} is not in the instance's zone")
        if volume.holder:
            raise ApiError(400, "VolumeInUse", f"{volume.id} is already attached to an instance")
        if volume.status != "available" or instance.state not in ("running", "stopped"):
            raise ApiError(400, "IncorrectState", f"{volume.id} or {instance.id} is not ready.")
        if device in self.other_devices | {each.device for each in self.held_by(instance)}:
            raise ApiError(400, "InvalidParameterValue", f"Attachment point {device} is already in use")
        volume.holder, volume.device = instance.id, device
        return self._begin(volume, "attaching")

    def _detach(self, form: dict[str, str]) -> str:
        only_parameters(form, "VolumeId|InstanceId")
        volume = self._named(form)
        if not volume.holder:
            raise ApiError(400, "IncorrectState", f"Volume '{volume.id}' is in the 'available' state.")
        if volume.holder != form.get("InstanceId", volume.holder):
            raise ApiError(400, "InvalidAttachment.NotFound", f"{volume.id} is not attached to that instance")
        return self._begin(volume, "detaching")
