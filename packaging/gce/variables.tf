variable "project" {
  type = string
}

variable "region" {
  type = string
}

variable "engine" {
  type    = string
  default = "etcd"

  validation {
    condition     = contains(["etcd", "swarm", "nomad", "kubernetes"], var.engine)
    error_message = "The engine must be etcd, swarm, nomad or kubernetes."
  }
}

variable "name" {
  description = "Names the cluster and its resources. With -worker, it must fit a service account's 30 characters."
  type        = string
  default     = "etcd"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,21}[a-z0-9]$", var.name))
    error_message = "The name must be 2 to 23 lower-case letters, digits and hyphens, starting with a letter."
  }
}

variable "image" {
  description = "An image with muster and the engine installed."
  type        = string
}

variable "subnetwork" {
  description = "The VMs have no external address, so it needs Private Google Access or Cloud NAT."
  type        = string
}

variable "nat" {
  description = "Whether the subnetwork has Cloud NAT, and so needs no Private Google Access."
  type        = bool
  default     = false
}

variable "proxy_subnetwork" {
  description = "The network's proxy-only subnet in this region, which the load balancer uses."
  type        = string
}

variable "boot_disk_type" {
  description = "Machine types from N4 and C4 on take only hyperdisk-balanced, here and for the data disk."
  type        = string
  default     = "pd-balanced"
}

variable "data_disk_type" {
  type    = string
  default = "pd-ssd"
}

variable "machine_type" {
  type    = string
  default = "n2-standard-2"
}

variable "volume_size" {
  description = "GiB of data disk on each voter."
  type        = number
  default     = 20
}

variable "voter_count" {
  type    = number
  default = 3

  validation {
    condition     = contains([3, 5, 7], var.voter_count)
    error_message = "There must be 3, 5 or 7 voters."
  }
}

variable "admin_ranges" {
  description = "The CIDR ranges that may reach SSH and the metrics. SSH through Identity-Aware Proxy needs none."
  type        = list(string)
  default     = []
}

variable "voter_settings" {
  description = "More of muster's configuration, beginning with a section's name. It cannot repeat a key of the deployment."
  type        = string
  default     = ""
}

variable "worker_count" {
  description = "etcd has no workers, whatever this says."
  type        = number
  default     = 2
}

variable "worker_machine_type" {
  type    = string
  default = "n2-standard-2"
}

variable "worker_volume_size" {
  type    = number
  default = 50
}

variable "worker_settings" {
  type    = string
  default = ""
}

variable "swarm_port" {
  description = "For Swarm, the published port that the load balancer serves."
  type        = number
  default     = 80
}

variable "repair" {
  description = "Whether the groups recreate VMs that are stopped or whose engine is down. Turn it off for a restore."
  type        = bool
  default     = true
}

variable "destroy_backups" {
  description = "Whether destroying the deployment deletes the bucket with its snapshots."
  type        = bool
  default     = false
}
