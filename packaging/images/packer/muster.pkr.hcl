# Debian 13 with muster and an engine, as an AMI.

variable "deb" {
  type        = string
  description = "The package that packaging/build-deb made on Debian 12 or 13"
}

variable "region" {
  type = string
}

variable "engine" {
  type        = string
  default     = "etcd"
  description = "The arguments for install-engine: etcd, swarm, nomad, or kubernetes etcd"
}

variable "architecture" {
  type        = string
  default     = "amd64"
  description = "That of the package: amd64 or arm64"
}

source "amazon-ebs" "debian" {
  region        = var.region
  ami_name      = "muster-${formatdate("YYYYMMDD-hhmmss", timestamp())}"
  instance_type = var.architecture == "arm64" ? "t4g.small" : "t3.small"
  ssh_username  = "admin"

  ssh_clear_authorized_keys = true

  source_ami_filter {
    owners      = ["136693071363"] # Debian
    most_recent = true
    filters = {
      name = "debian-13-${var.architecture}-*"
    }
  }
}

build {
  sources = ["source.amazon-ebs.debian"]

  provisioner "file" {
    source      = var.deb
    destination = "/tmp/muster.deb"
  }

  provisioner "file" {
    source      = "${path.root}/../install-engine"
    destination = "/tmp/install-engine"
  }

  provisioner "shell" {
    inline = [
      "cloud-init status --wait || true",
      "sudo apt-get update",
      "sudo sh /tmp/install-engine ${var.engine}",
      "sudo DEBIAN_FRONTEND=noninteractive apt-get install --yes /tmp/muster.deb",
      "rm /tmp/muster.deb /tmp/install-engine",
      "sudo cloud-init clean --logs",
      "sudo truncate --size=0 /etc/machine-id",
      "sudo muster check",
      "sudo muster clean --yes",
    ]
  }
}
