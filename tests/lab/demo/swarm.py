"""Three identical VMs with blank disks become one Docker swarm, and run a replicated service."""

from lab.vm import image
from lab.clouds.aws.guests import Aws
from lab.demo import boot, heading, show, show_command
from lab.vm.inspection import wait_status
from lab.vm.swarm_guests import IMAGE, USER_DATA, import_busybox, nodes_with_tasks, wait_nodes
from lab.vm import Lab, each
from lab.wait import until

CREATE = ("docker service create --name hello --replicas 3 --replicas-max-per-node 1 --no-resolve-image "
          "--detach busybox busybox sleep 86400")


def main(directory):
    with Lab(directory, image.build(IMAGE["files"]), slowdown=2) as lab:
        aws = Aws(lab)
        heading("Every VM gets a blank disk and this user data")
        show(USER_DATA)
        guests = [aws.guest(USER_DATA, disks=[lab.disk("data")]) for _ in range(3)]
        boot(guests, aws.cloud)

        first = guests[0]
        wait_nodes(guests)
        show_command(first.name, "muster status", wait_status(first, "3 of 3 voters").stdout)
        show_command(first.name, "docker node ls", first.insist("docker", "node", "ls"))

        heading("Starting a service with a replica on each node")
        each(guests, import_busybox)
        show_command(first.name, CREATE, first.insist(*CREATE.split()))
        until(lambda: len(nodes_with_tasks(first)) == len(guests), "the replicas to run", longest_pause=3)
        show_command(first.name, "docker service ps hello", first.insist("docker", "service", "ps", "hello"))
