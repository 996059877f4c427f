"""`muster run` as an instance of any stand-in cloud: the image knows only the cloud's addresses."""

import contextlib
import os

from lab.drivers import AGENT
from lab.local import Group, Node


class AwsNode(Node):
    def __init__(self, group, vm, image_config):
        super().__init__(group, vm.id, vm.address, {})
        self.vm = vm
        self.image_config = image_config

    def environment(self):
        direct = {key: value for key, value in super().environment().items()
                  if not key.lower().endswith("_proxy")}
        return {**direct, "CONFIGURATION_DIRECTORY": str(self.directory)}

    def start(self, environment=None):
        # First and apart, so that no mistake a test makes can send a request anywhere else.
        self.config.write_text(f"[Node]\nPlatform={self.group.cloud.platform}\n" + self.group.cloud.endpoints(self.vm))
        drop_in = self.directory / "muster.conf.d/image.conf"
        drop_in.parent.mkdir(exist_ok=True)
        drop_in.write_text(self.image_config)
        return self._run([], environment)

    def reboot(self):
        self.kill()
        return self.start()

    def wait_signal_step(self):
        """Returns its record once it has ended, after which nothing more is sent."""
        def ended():
            step = self.step("signal")
            return step if step["state"] in ("done", "failed") else None

        return self.wait(ended, "ended its signal step")

    def verdicts(self):
        return self.group.verdicts(self)

    def public_text(self):
        """The log, the output of status and plan, and every file that others can read."""
        files = [path for directory in (self.runtime, self.state) for path in directory.rglob("*")
                 if path.is_file() and os.stat(path).st_mode & 0o044]
        outputs = [self.muster(*words) for words in (["status"], ["status", "--json"], ["plan"])]
        return "".join([self.log(), *(each.stdout + each.stderr for each in outputs),
                        *(path.read_text() for path in files)])


@contextlib.contextmanager
def aws_nodes(directory, cloud):
    """Gives a function that adds an instance, not yet started. It takes the fields of an Instance."""
    with Group(directory, cloud, AGENT) as group:
        def add(user_data=None, image_config="", **fields):
            vm = cloud.add_instance(user_data=user_data, **fields)
            group.nodes.append(AwsNode(group, vm, image_config))
            return group.nodes[-1]

        yield add


def webhook(cloud, name="", path="signal"):
    return f"[{f'Signal {name}'.strip()}]\nType=webhook\nURL={cloud.webhook_url(path)}\n"
