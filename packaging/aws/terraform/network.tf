data "aws_subnet" "first" {
  id = var.subnet_ids[0]
}

resource "aws_security_group" "client" {
  name_prefix = "${var.name}-client-"
  description = "Give this to the instances that use the cluster"
  vpc_id      = data.aws_subnet.first.vpc_id
}

resource "aws_security_group" "role" {
  for_each    = setunion(local.roles, ["balancer"])
  name_prefix = "${var.name}-${each.key}-"
  vpc_id      = data.aws_subnet.first.vpc_id
}

locals {
  groups = merge({ client = aws_security_group.client.id }, { for key, group in aws_security_group.role : key => group.id })

  inside = [for rule in concat([
    { from = "client", to = "balancer", protocol = "tcp", low = local.port, high = local.port },
    { from = "balancer", to = "voter", protocol = "tcp", low = local.port, high = local.port },
    { from = "balancer", to = "voter", protocol = "tcp", low = 8080, high = 8080 },
    { from = "voter", to = "voter", protocol = "-1", low = null, high = null },
    { from = "voter", to = "worker", protocol = "-1", low = null, high = null },
    { from = "worker", to = "worker", protocol = "-1", low = null, high = null },
    # Gossip and overlay networks, encrypted ones too.
    { from = "worker", to = "voter", protocol = "udp", low = 1, high = 65535 },
    { from = "worker", to = "voter", protocol = "50", low = -1, high = -1 },
    ], [
    for port in local.engine.worker_ports : { from = "worker", to = "voter", protocol = "tcp", low = port, high = port }
  ]) : rule if contains(local.roles, "worker") || !contains([rule.from, rule.to], "worker")]

  operators = concat([{ to = "balancer", port = local.port }],
  [for pair in setproduct(local.roles, [22, 8080]) : { to = pair[0], port = pair[1] }])
}

resource "aws_vpc_security_group_ingress_rule" "inside" {
  for_each                     = { for rule in local.inside : join("-", compact([rule.from, rule.to, rule.protocol, rule.low])) => rule }
  security_group_id            = local.groups[each.value.to]
  referenced_security_group_id = local.groups[each.value.from]
  ip_protocol                  = each.value.protocol
  from_port                    = each.value.low
  to_port                      = each.value.high
}

resource "aws_vpc_security_group_ingress_rule" "operators" {
  for_each          = { for rule in local.operators : "${rule.to}-${rule.port}" => rule }
  security_group_id = local.groups[each.value.to]
  cidr_ipv4         = var.admin_cidr
  ip_protocol       = "tcp"
  from_port         = each.value.port
  to_port           = each.value.port
}

resource "aws_vpc_security_group_egress_rule" "all" {
  for_each          = aws_security_group.role
  security_group_id = each.value.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "-1"
}

resource "aws_vpc_security_group_egress_rule" "client" {
  security_group_id            = aws_security_group.client.id
  referenced_security_group_id = local.groups["balancer"]
  ip_protocol                  = "tcp"
  from_port                    = local.port
  to_port                      = local.port
}

# It refuses two subnets in one zone, which keeps the voters apart.
resource "aws_lb" "voters" {
  name                             = "${var.name}-voters"
  load_balancer_type               = "network"
  internal                         = true
  subnets                          = var.subnet_ids
  security_groups                  = [aws_security_group.role["balancer"].id]
  enable_cross_zone_load_balancing = true
}

resource "aws_lb_target_group" "voters" {
  vpc_id               = data.aws_subnet.first.vpc_id
  protocol             = "TCP"
  port                 = local.port
  preserve_client_ip   = false # or a voter cannot reach itself through the balancer
  deregistration_delay = 30

  health_check {
    protocol            = "HTTP"
    port                = 8080
    path                = "/ready"
    interval            = 10
    healthy_threshold   = 2
    unhealthy_threshold = 2
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_lb_listener" "voters" {
  load_balancer_arn = aws_lb.voters.arn
  protocol          = "TCP"
  port              = local.port

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.voters.arn
  }
}
