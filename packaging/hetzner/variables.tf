variable "name" {
  description = "Names the cluster and its resources."
  type        = string
  default     = "prod"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,30}[a-z0-9]$", var.name))
    error_message = "The name must be 2 to 32 lower-case letters, digits and hyphens, starting with a letter."
  }
}

variable "engine" {
  type = string

  validation {
    condition     = contains(["etcd", "swarm", "nomad"], var.engine)
    error_message = "The engine must be etcd, swarm or nomad."
  }
}

variable "image" {
  description = "The id of a snapshot with muster, the engine, cloud-init and systemd 251 or later."
  type        = string
}

variable "ssh_keys" {
  description = "The names of the project's SSH keys that may log in as root."
  type        = list(string)
}

variable "ssh_ranges" {
  description = "The CIDR ranges that may reach SSH. Nothing else is open to the internet."
  type        = list(string)
}

variable "read_only_token" {
  description = "A read-only API token of this project, with which the voters prove that a server is gone."
  type        = string
  sensitive   = true
}

variable "bucket" {
  description = "An S3 bucket that this cluster has to itself, in a store that honours conditional writes."
  type        = string
}

variable "s3_endpoint" {
  description = "The store's base URL, without the bucket."
  type        = string
}

variable "s3_region" {
  description = "The region that the store wants requests signed for."
  type        = string
}

variable "voter_keys" {
  description = "S3 keys that may read and write the bucket."
  type        = object({ access = string, secret = string })
  sensitive   = true
}

variable "worker_keys" {
  description = "S3 keys for the workers, which should not be able to read cluster/secrets/voters/ or the snapshots."
  type        = object({ access = string, secret = string })
  default     = { access = "", secret = "" }
  sensitive   = true
}

variable "voter_count" {
  type    = number
  default = 3

  validation {
    condition     = contains([3, 5, 7], var.voter_count)
    error_message = "There must be 3, 5 or 7 voters."
  }
}

variable "worker_count" {
  type    = number
  default = 0
}

variable "server_type" {
  type    = string
  default = "cx23"
}

variable "locations" {
  description = "The servers take these in turn. All must lie in network_zone."
  type        = list(string)
  default     = ["fsn1", "nbg1", "hel1"]
}

variable "network_zone" {
  type    = string
  default = "eu-central"
}

variable "network" {
  description = "The private network. The voters have its addresses from 11 on, and the workers from 21 on."
  type        = string
  default     = "10.77.0.0/24"
}

variable "volume_size" {
  description = "GB of data volume for each voter; at least 10."
  type        = number
  default     = 20
}

variable "settings" {
  description = "More of muster's configuration, which overrides what this example sets."
  type        = string
  default     = ""
}
