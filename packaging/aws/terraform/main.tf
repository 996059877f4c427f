# A cluster that muster forms, heals and backs up, in Auto Scaling groups. A module for OpenTofu or Terraform.

terraform {
  required_providers {
    aws = {
      source  = "registry.terraform.io/hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

locals {
  engine = jsondecode(file("${path.module}/../../engines.json"))[var.engine]
  port   = var.engine == "swarm" ? var.swarm_port : local.engine.client_port
  store  = "s3://${aws_s3_bucket.store.bucket}/cluster"
  roles  = toset(keys(local.engine.volumes))
}

# Holds the roster, the cluster's secrets and its snapshots: whoever can read it owns the cluster.
resource "aws_s3_bucket" "store" {
  bucket_prefix = "${var.name}-muster-"
  force_destroy = var.destroy_backups
}

resource "aws_s3_bucket_public_access_block" "store" {
  bucket                  = aws_s3_bucket.store.id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_versioning" "store" {
  bucket = aws_s3_bucket.store.id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "store" {
  bucket = aws_s3_bucket_versioning.store.bucket

  rule {
    id     = "leftovers"
    status = "Enabled"

    filter {}
    noncurrent_version_expiration {
      noncurrent_days = 30
    }
    abort_incomplete_multipart_upload {
      days_after_initiation = 1
    }
  }

  rule {
    id     = "reports"
    status = "Enabled"

    filter {
      prefix = "reports/"
    }
    expiration {
      days = 90
    }
  }
}

resource "aws_s3_bucket_policy" "store" {
  bucket = aws_s3_bucket_public_access_block.store.bucket
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "OnlyOverTls"
      Effect    = "Deny"
      Principal = "*"
      Action    = "s3:*"
      Resource  = [aws_s3_bucket.store.arn, "${aws_s3_bucket.store.arn}/*"]
      Condition = { Bool = { "aws:SecureTransport" = "false" } }
    }]
  })
}

module "voters" {
  source = "./group"

  name            = "${var.name}-voter"
  size            = var.voter_count
  image_id        = var.image_id
  instance_type   = var.instance_type
  volume_size     = var.volume_size
  key_name        = var.key_name
  subnet_ids      = var.subnet_ids
  security_groups = [aws_security_group.role["voter"].id, aws_security_group.client.id]
  target_groups   = [aws_lb_target_group.voters.arn]
  repair          = var.repair
  refuse_stop     = true
  user_data       = local.user_data["voter"]
  grants = {
    KeepRosterSecretsAndSnapshots = {
      actions   = ["s3:GetObject", "s3:PutObject"]
      resources = ["${aws_s3_bucket.store.arn}/cluster/*"]
    }
    PruneSnapshots = {
      actions   = ["s3:DeleteObject", "s3:AbortMultipartUpload"]
      resources = ["${aws_s3_bucket.store.arn}/cluster/snapshots/*"]
    }
    LeaveReports          = { actions = ["s3:PutObject"], resources = ["${aws_s3_bucket.store.arn}/reports/voters/*"] }
    TellMissingFromDenied = { actions = ["s3:ListBucket"], resources = [aws_s3_bucket.store.arn] }
    FindPeersAndSeeWhoIsGone = {
      actions   = ["ec2:DescribeInstances", "ec2:DescribeVolumes", "autoscaling:DescribeAutoScalingInstances"]
      resources = ["*"]
    }
  }

  depends_on = [aws_vpc_security_group_ingress_rule.inside, aws_vpc_security_group_egress_rule.all, aws_lb_listener.voters]
}

module "workers" {
  source = "./group"
  count  = contains(local.roles, "worker") ? 1 : 0

  name            = "${var.name}-worker"
  size            = var.worker_count
  image_id        = var.image_id
  instance_type   = var.worker_instance_type
  volume_size     = var.worker_volume_size
  key_name        = var.key_name
  subnet_ids      = var.subnet_ids
  security_groups = [aws_security_group.role["worker"].id, aws_security_group.client.id]
  target_groups   = []
  repair          = var.repair
  refuse_stop     = false
  user_data       = local.user_data["worker"]
  grants = {
    ReadRosterAndOwnSecrets = {
      actions   = ["s3:GetObject"]
      resources = [for key in ["roster.json", "secrets/workers/*"] : "${aws_s3_bucket.store.arn}/cluster/${key}"]
    }
    LeaveReports          = { actions = ["s3:PutObject"], resources = ["${aws_s3_bucket.store.arn}/reports/workers/*"] }
    TellMissingFromDenied = { actions = ["s3:ListBucket"], resources = [aws_s3_bucket.store.arn] }
    FindOwnGroupAndVolume = {
      actions   = ["ec2:DescribeVolumes", "autoscaling:DescribeAutoScalingInstances"]
      resources = ["*"]
    }
  }

  depends_on = [module.voters]
}

locals {
  user_data = { for role in local.roles : role => templatefile("${path.module}/muster.conf.tftpl", {
    role        = role
    engine      = var.engine
    name        = var.name
    voter_count = var.voter_count
    bucket      = aws_s3_bucket.store.bucket
    volume      = local.engine.volumes[role]
    endpoint    = replace(local.engine.endpoint, "{host}", aws_lb.voters.dns_name)
    settings    = role == "voter" ? var.voter_settings : var.worker_settings
  }) }
}
