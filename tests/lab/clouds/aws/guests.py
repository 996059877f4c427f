"""Guests that take themselves for EC2 instances of one CloudFormation stack, served by the stand-in cloud."""

from lab.clouds.aws import Cloud
from lab.wait import PATIENCE

BUCKET = "acme-muster"


class Aws:
    def __init__(self, lab):
        self.lab = lab
        self.cloud = Cloud()
        self.cloud.now = lab.clock.now
        self.bucket = self.cloud.s3.create_bucket(BUCKET)
        self.stack = self.cloud.cloudformation.create_stack("prod")
        lab.on_close(self.cloud.close)

    def guest(self, user_data, **options):
        """As Lab.guest(). The guest's record in the cloud is its `instance`."""
        guest = self.lab.guest(**options)
        guest.instance = self.cloud.add_instance(address=guest.address, user_data=user_data,
                                                 tags=self.stack.tags)
        guest.services[80] = guest.instance.port
        guest.uuid = "ec2" + guest.uuid[3:]
        guest.dmi = {"sys_vendor": "Amazon EC2", "bios_vendor": "Amazon EC2", "product_name": "t3.small",
                     "board_asset_tag": guest.instance.id, **guest.dmi}
        return guest

    def signals(self, guest):
        return [signal for signal in self.cloud.signals if signal.node == guest.instance.id]

    def wait_for_signal(self, guest):
        return self.cloud.wait_for(lambda: self.signals(guest), PATIENCE, f"a signal from {guest.name}")[0]
