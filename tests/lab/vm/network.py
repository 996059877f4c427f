"""The lab's networks. They live inside the QEMU processes, need no privilege, and have no way out.

eth0 (and eth2) join the guests to each other, through multicast on the host's loopback interface.
eth1 is private to each guest: SERVICE_HOST's ports lead to chosen loopback ports of the host, and QEMU
drops everything else.
"""

import socket

SERVICE_HOST = "192.0.2.100"
SERVICE_URL = f"http://{SERVICE_HOST}"
GUEST_SERVICE_ADDRESS = "192.0.2.15/24"
GATEWAY = "10.77.0.1"  # Nobody has it: it is there so that guests have a default route.


class Segment:
    def __init__(self, prefix):
        self.prefix = prefix
        # Holding the port on loopback keeps other labs from choosing it.
        self._reservation = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._reservation.bind(("127.0.0.1", 0))

    def address(self, number):
        return f"{self.prefix}.{10 + number}"

    def netdev(self):
        return f"socket,mcast=239.77.0.1:{self._reservation.getsockname()[1]},localaddr=127.0.0.1"

    def close(self):
        self._reservation.close()


def service_netdev(services):
    """services maps a port of SERVICE_HOST to a port of the host's 127.0.0.1."""
    forwards = [f"guestfwd=tcp:{SERVICE_HOST}:{inside}-cmd:socat -lf /dev/null STDIO TCP:127.0.0.1:{outside}"
                for inside, outside in services.items()]
    return ",".join(["user,restrict=on,ipv6=off,net=192.0.2.0/24", *forwards])
