variable "project" {
  type = string
}

variable "region" {
  type = string
}

variable "name" {
  description = "Names the cluster and its resources."
  type        = string
  default     = "etcd"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name))
    error_message = "The name must be 2 to 24 lower-case letters, digits and hyphens, starting with a letter."
  }
}

variable "image" {
  description = "An image with muster and etcd installed."
  type        = string
}

variable "network" {
  type = string
}

variable "subnetwork" {
  description = "The VMs have no external address, so it needs Private Google Access or Cloud NAT."
  type        = string
}

variable "machine_type" {
  type    = string
  default = "n2-standard-2"
}

variable "volume_size" {
  description = "GiB of data disk on each VM."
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

variable "client_ranges" {
  description = "The CIDR ranges that may reach etcd's client port."
  type        = list(string)
  default     = []
}
