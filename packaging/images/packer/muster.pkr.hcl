# Debian 12 with muster and an engine, as an AMI.

variable "deb" {
  type        = string
  description = "The package that packaging/build-deb made on Debian 12"
}

variable "region" {
  type = string
}

variable "engine" {
  type        = string
  default     = "etcd-server etcd-client"
  description = "The engine's packages; docker.io for Swarm"
}

source "amazon-ebs" "debian" {
  region        = var.region
  ami_name      = "muster-${formatdate("YYYYMMDD-hhmmss", timestamp())}"
  instance_type = "t3.small"
  ssh_username  = "admin"

  ssh_clear_authorized_keys = true

  source_ami_filter {
    owners      = ["136693071363"] # Debian
    most_recent = true
    filters = {
      name = "debian-12-amd64-*"
    }
  }
}

build {
  sources = ["source.amazon-ebs.debian"]

  provisioner "file" {
    source      = var.deb
    destination = "/tmp/muster.deb"
  }

  provisioner "shell" {
    inline = [
      "cloud-init status --wait || true",
      "sudo apt-get update",
      # muster runs etcd itself, and this unit would take the ports. apt then says that it cannot preset it.
      "sudo systemctl mask etcd.service",
      "sudo DEBIAN_FRONTEND=noninteractive apt-get install --yes /tmp/muster.deb ${var.engine}",
      "rm /tmp/muster.deb",
      "sudo cloud-init clean --logs",
      "sudo truncate --size=0 /etc/machine-id",
      "sudo muster check",
      "sudo muster clean --yes",
    ]
  }
}
