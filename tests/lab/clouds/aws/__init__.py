"""A stand-in cloud that runs inside the calling process, on the standard library alone.

    with Cloud() as cloud:
        cloud.s3.create_bucket("acme")
        stack = cloud.cloudformation.create_stack("prod")
        vm = cloud.add_instance(address="10.0.0.11", user_data=text, tags=stack.tags)
        ...  # run the agent with cloud.endpoints(vm) in its configuration
        assert [s.status for s in cloud.wait_for_signals(1)] == ["success"]
"""

from lab.clouds import faults
from .cloud import Cloud
from .model import Credentials, Instance, Signal
from lab.clouds.wire import Request, Response

__all__ = ["Cloud", "Credentials", "Instance", "Request", "Response", "Signal", "faults"]
