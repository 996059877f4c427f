data "google_compute_subnetwork" "nodes" {
  name = var.subnetwork
}

data "google_compute_subnetwork" "proxies" {
  name = var.proxy_subnetwork
}

locals {
  network = data.google_compute_subnetwork.nodes.network
  probers = ["35.191.0.0/16", "130.211.0.0/22"]
  iap     = ["35.235.240.0/20"]

  # Each has either `from`, which are roles, or `ranges`. No ports means all.
  rules = { for name, rule in {
    voters  = { from = ["voter"], to = local.roles, allow = { all = [] } }
    workers = { from = ["worker"], to = setintersection(local.roles, ["worker"]), allow = { all = [] } }
    # UDP and ESP carry gossip and overlay networks.
    control  = { from = ["worker"], to = ["voter"], allow = { tcp = local.engine.worker_ports, udp = [], esp = [] } }
    balancer = { ranges = [data.google_compute_subnetwork.proxies.ip_cidr_range], to = ["voter"], allow = { tcp = [local.port] } }
    metrics  = { ranges = concat(local.probers, var.admin_ranges), to = local.roles, allow = { tcp = [8080] } }
    ssh      = { ranges = concat(local.iap, var.admin_ranges), to = local.roles, allow = { tcp = [22] } }
  } : name => rule if contains(local.roles, "worker") || !contains(["workers", "control"], name) }
}

resource "google_compute_firewall" "rule" {
  for_each                = local.rules
  name                    = "${var.name}-${each.key}"
  network                 = local.network
  source_ranges           = try(each.value.ranges, null)
  source_service_accounts = can(each.value.from) ? [for role in each.value.from : google_service_account.node[role].email] : null
  target_service_accounts = [for role in each.value.to : google_service_account.node[role].email]

  dynamic "allow" {
    for_each = each.value.allow
    content {
      protocol = allow.key
      ports    = allow.value
    }
  }
}

resource "google_compute_region_health_check" "ready" {
  name = "${var.name}-ready"

  http_health_check {
    port         = 8080
    request_path = "/ready"
  }
}

# A proxy, because a passthrough balancer keeps its own address in the packets, and the engines do not listen on that.
resource "google_compute_region_backend_service" "voters" {
  name                  = "${var.name}-voters"
  load_balancing_scheme = "INTERNAL_MANAGED"
  protocol              = "TCP"
  port_name             = "client"
  timeout_sec           = 86400 # a watch can be idle for long
  health_checks         = [google_compute_region_health_check.ready.id]

  backend {
    group           = google_compute_region_instance_group_manager.voters.instance_group
    balancing_mode  = "UTILIZATION"
    capacity_scaler = 1
  }
}

resource "google_compute_region_target_tcp_proxy" "voters" {
  name            = "${var.name}-voters"
  backend_service = google_compute_region_backend_service.voters.id
}

resource "google_compute_forwarding_rule" "voters" {
  name                  = "${var.name}-voters"
  load_balancing_scheme = "INTERNAL_MANAGED"
  ip_protocol           = "TCP"
  port_range            = local.port
  target                = google_compute_region_target_tcp_proxy.voters.id
  network               = local.network
  subnetwork            = data.google_compute_subnetwork.nodes.self_link
}

resource "google_dns_managed_zone" "endpoint" {
  name       = "${var.name}-muster"
  dns_name   = "${local.host}."
  visibility = "private"

  private_visibility_config {
    networks {
      network_url = local.network
    }
  }
}

resource "google_dns_record_set" "endpoint" {
  managed_zone = google_dns_managed_zone.endpoint.name
  name         = "${local.host}."
  type         = "A"
  ttl          = 60
  rrdatas      = [google_compute_forwarding_rule.voters.ip_address]
}
