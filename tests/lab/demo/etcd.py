"""Three identical VMs with blank disks become one etcd cluster, and tell the cloud."""

from lab.vm import image
from lab.clouds.aws.guests import Aws
from lab.demo import boot, heading, show, show_command
from lab.vm.etcd_guests import IMAGE_FILES, USER_DATA, etcdctl
from lab.vm.inspection import wait_status
from lab.vm import Lab


def main(directory):
    with Lab(directory, image.build(IMAGE_FILES)) as lab:
        aws = Aws(lab)
        heading("Every VM gets a blank disk and this user data")
        show(USER_DATA)
        guests = [aws.guest(USER_DATA, disks=[lab.disk("data")]) for _ in range(3)]
        boot(guests, aws.cloud)

        for guest in guests:
            show_command(guest.name, "muster status", wait_status(guest, "3 of 3 voters").stdout)
        show_command(guests[0].name, "etcdctl member list", etcdctl(guests[0], "member", "list"))
