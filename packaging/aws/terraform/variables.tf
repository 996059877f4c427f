variable "engine" {
  type    = string
  default = "etcd"

  validation {
    condition     = contains(["etcd", "swarm", "nomad", "kubernetes"], var.engine)
    error_message = "The engine must be etcd, swarm, nomad or kubernetes."
  }
}

variable "name" {
  description = "Names the cluster and its resources. It cannot be changed later."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name))
    error_message = "The name must be 2 to 24 lower-case letters, digits and hyphens, starting with a letter."
  }
}

variable "image_id" {
  description = "An image with muster and the engine installed. Changing it starts an instance refresh."
  type        = string
}

variable "subnet_ids" {
  description = "One in each of three zones or more. They must reach S3, EC2 and Auto Scaling."
  type        = list(string)

  validation {
    condition     = length(var.subnet_ids) >= 3
    error_message = "Give a subnet in each of three zones, so that the loss of one zone leaves a quorum."
  }
}

variable "key_name" {
  description = "The key pair with which you log in."
  type        = string
}

variable "admin_cidr" {
  description = "The addresses that may reach SSH, the metrics and the load balancer, such as 10.0.0.0/16."
  type        = string
}

variable "voter_count" {
  type    = number
  default = 3

  validation {
    condition     = contains([3, 5, 7], var.voter_count)
    error_message = "There must be 3, 5 or 7 voters."
  }
}

variable "instance_type" {
  type    = string
  default = "m6i.large"
}

variable "volume_size" {
  description = "GiB of data volume on each voter."
  type        = number
  default     = 20
}

variable "voter_settings" {
  description = "More of muster's configuration, beginning with a section's name. It cannot repeat a key of the module."
  type        = string
  default     = ""
}

variable "worker_count" {
  description = "etcd has no workers, whatever this says."
  type        = number
  default     = 2
}

variable "worker_instance_type" {
  type    = string
  default = "m6i.large"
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
  description = "Whether the groups replace instances that are stopped or impaired. Turn it off before you stop any."
  type        = bool
  default     = true
}

variable "destroy_backups" {
  description = "Whether destroying the deployment deletes the bucket with its snapshots."
  type        = bool
  default     = false
}
