# The instances of one role: their IAM role, launch template and Auto Scaling group.

terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "name" { type = string }
variable "size" { type = number }
variable "image_id" { type = string }
variable "instance_type" { type = string }
variable "volume_size" { type = number }
variable "key_name" { type = string }
variable "subnet_ids" { type = list(string) }
variable "security_groups" { type = list(string) }
variable "target_groups" { type = list(string) }
variable "repair" { type = bool }
variable "refuse_stop" { type = bool }
variable "user_data" { type = string }
variable "grants" { type = map(object({ actions = list(string), resources = list(string) })) }

resource "aws_iam_role" "this" {
  name_prefix = "${var.name}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { Service = "ec2.amazonaws.com" }, Action = "sts:AssumeRole" }]
  })
}

locals {
  # Parts of the launch template's ARN, which is in the same partition, region and account as the group.
  home = split(":", aws_launch_template.this.arn)
  grants = merge(var.grants, {
    AnswerHooks = {
      actions   = ["autoscaling:CompleteLifecycleAction", "autoscaling:RecordLifecycleActionHeartbeat"]
      resources = ["arn:${local.home[1]}:autoscaling:${local.home[3]}:${local.home[4]}:autoScalingGroup:*:autoScalingGroupName/${var.name}s"]
    }
  })
}

resource "aws_iam_role_policy" "muster" {
  name = "muster"
  role = aws_iam_role.this.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for sid, grant in local.grants : { Sid = sid, Effect = "Allow", Action = grant.actions, Resource = grant.resources }
    ]
  })
}

resource "aws_iam_instance_profile" "this" {
  name_prefix = "${var.name}-"
  role        = aws_iam_role.this.name
}

resource "aws_launch_template" "this" {
  name_prefix            = "${var.name}-"
  image_id               = var.image_id
  instance_type          = var.instance_type
  key_name               = var.key_name
  vpc_security_group_ids = var.security_groups
  user_data              = base64encode(var.user_data)
  disable_api_stop       = var.refuse_stop # the group would terminate a stopped voter, and delete its volume

  iam_instance_profile {
    arn = aws_iam_instance_profile.this.arn
  }

  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1 # keeps the role's credentials from bridged containers
  }

  block_device_mappings {
    device_name = "/dev/sdf"

    ebs {
      volume_type           = "gp3"
      volume_size           = var.volume_size
      encrypted             = true
      delete_on_termination = true
    }
  }
}

resource "aws_autoscaling_group" "this" {
  name                      = "${var.name}s"
  min_size                  = var.size
  desired_capacity          = var.size
  max_size                  = var.size + 1
  vpc_zone_identifier       = var.subnet_ids
  target_group_arns         = var.target_groups
  health_check_type         = "EC2" # never ELB: /ready fails on every voter when quorum is lost
  suspended_processes       = var.repair ? [] : ["HealthCheck", "ReplaceUnhealthy", "AZRebalance"]
  wait_for_capacity_timeout = "25m"

  launch_template {
    id      = aws_launch_template.this.id
    version = aws_launch_template.this.latest_version
  }

  initial_lifecycle_hook {
    name                 = "join"
    lifecycle_transition = "autoscaling:EC2_INSTANCE_LAUNCHING"
    heartbeat_timeout    = 600
    default_result       = "ABANDON"
  }

  initial_lifecycle_hook {
    name                 = "leave"
    lifecycle_transition = "autoscaling:EC2_INSTANCE_TERMINATING"
    heartbeat_timeout    = 300
    default_result       = "CONTINUE"
  }

  # A new instance must join before an old one goes. Up to 100 instances, they are replaced one at a time.
  instance_refresh {
    strategy = "Rolling"

    preferences {
      min_healthy_percentage = 100
      max_healthy_percentage = 101
      instance_warmup        = 0
      auto_rollback          = true
    }
  }

  tag {
    key                 = "Name"
    value               = var.name
    propagate_at_launch = true
  }

  timeouts {
    delete = "45m"
  }

  depends_on = [aws_iam_role_policy.muster]
}

output "name" {
  value = aws_autoscaling_group.this.name
}

output "role" {
  value = aws_iam_role.this.name
}
