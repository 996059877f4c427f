# An etcd cluster that muster forms and heals, in a regional managed instance group. For OpenTofu or Terraform.

terraform {
  required_providers {
    google = {
      source  = "registry.terraform.io/hashicorp/google"
      version = "~> 7.0"
    }
  }
}

provider "google" {
  project = var.project
  region  = var.region
}

locals {
  grants = yamldecode(file("${path.module}/roles.yaml"))
}

# Holds the roster and the cluster's secrets: whoever can read it can join.
resource "google_storage_bucket" "store" {
  name                        = "${var.project}-${var.name}-muster"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  versioning {
    enabled = true
  }

  lifecycle_rule {
    condition {
      days_since_noncurrent_time = 30
    }
    action {
      type = "Delete"
    }
  }

  lifecycle_rule {
    condition {
      age            = 90
      matches_prefix = ["reports/"]
    }
    action {
      type = "Delete"
    }
  }
}

resource "google_service_account" "voter" {
  account_id = "${var.name}-voter"
}

resource "google_project_iam_custom_role" "voter" {
  for_each    = local.grants
  role_id     = "muster_${replace(var.name, "-", "_")}_${each.key}"
  title       = "muster ${var.name}: ${each.key}"
  permissions = each.value.permissions
}

resource "google_project_iam_member" "voter" {
  for_each = { for key, grant in local.grants : key => grant if grant.scope == "project" }
  project  = var.project
  role     = google_project_iam_custom_role.voter[each.key].name
  member   = "serviceAccount:${google_service_account.voter.email}"
}

resource "google_storage_bucket_iam_member" "voter" {
  for_each = { for key, grant in local.grants : key => grant if grant.scope == "bucket" }
  bucket   = google_storage_bucket.store.name
  role     = google_project_iam_custom_role.voter[each.key].name
  member   = "serviceAccount:${google_service_account.voter.email}"

  dynamic "condition" {
    for_each = compact([each.value.prefix])
    content {
      title      = each.key
      expression = "resource.name.startsWith(\"projects/_/buckets/${google_storage_bucket.store.name}/objects/${condition.value}\")"
    }
  }
}

resource "google_compute_firewall" "members" {
  name                    = "${var.name}-members"
  network                 = var.network
  source_service_accounts = [google_service_account.voter.email]
  target_service_accounts = [google_service_account.voter.email]

  allow {
    protocol = "tcp"
    ports    = ["2379", "2380"]
  }
}

resource "google_compute_firewall" "clients" {
  count                   = length(var.client_ranges) > 0 ? 1 : 0
  name                    = "${var.name}-clients"
  network                 = var.network
  source_ranges           = var.client_ranges
  target_service_accounts = [google_service_account.voter.email]

  allow {
    protocol = "tcp"
    ports    = ["2379"]
  }
}

resource "google_compute_firewall" "health" {
  name                    = "${var.name}-health"
  network                 = var.network
  source_ranges           = ["35.191.0.0/16", "130.211.0.0/22"] # Google's probers
  target_service_accounts = [google_service_account.voter.email]

  allow {
    protocol = "tcp"
    ports    = ["8080"]
  }
}

# Never /ready: that fails on every voter when quorum is lost. Five minutes outlast a reboot.
resource "google_compute_health_check" "live" {
  name                = "${var.name}-live"
  check_interval_sec  = 30
  unhealthy_threshold = 10

  http_health_check {
    port         = 8080
    request_path = "/live"
  }
}

resource "google_compute_instance_template" "voter" {
  name_prefix  = "${var.name}-voter-"
  machine_type = var.machine_type

  disk {
    boot         = true
    source_image = var.image
  }

  disk {
    device_name  = "data"
    disk_type    = "pd-ssd"
    disk_size_gb = var.volume_size
  }

  network_interface {
    subnetwork = var.subnetwork
  }

  service_account {
    email  = google_service_account.voter.email
    scopes = ["cloud-platform"]
  }

  metadata = {
    enable-guest-attributes = "TRUE"
    muster = templatefile("${path.module}/muster.conf.tftpl", {
      bucket      = google_storage_bucket.store.name
      name        = var.name
      voter_count = var.voter_count
    })
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_compute_region_instance_group_manager" "voters" {
  name               = "${var.name}-voters"
  base_instance_name = "${var.name}-voter"
  target_size        = var.voter_count

  version {
    instance_template = google_compute_instance_template.voter.id
  }

  # A VM that is made anew keeps its disk and its address, so autohealing cannot destroy data.
  stateful_disk {
    device_name = "data"
    delete_rule = "ON_PERMANENT_INSTANCE_DELETION"
  }

  stateful_internal_ip {
    interface_name = "nic0"
    delete_rule    = "ON_PERMANENT_INSTANCE_DELETION"
  }

  auto_healing_policies {
    health_check      = google_compute_health_check.live.id
    initial_delay_sec = 900
  }

  # A regional group cannot update fewer VMs at once than it has zones, so it must never start by itself.
  update_policy {
    type                         = "OPPORTUNISTIC"
    minimal_action               = "REPLACE"
    replacement_method           = "RECREATE"
    instance_redistribution_type = "NONE"
    max_surge_fixed              = 0
    max_unavailable_fixed        = 3
  }

  depends_on = [
    google_project_iam_member.voter,
    google_storage_bucket_iam_member.voter,
    google_compute_firewall.members,
    google_compute_firewall.health,
  ]
}

output "store" {
  description = "The value for muster's --store option."
  value       = "gs://${google_storage_bucket.store.name}/cluster"
}

output "group" {
  value = google_compute_region_instance_group_manager.voters.name
}
