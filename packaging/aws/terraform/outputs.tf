output "endpoint" {
  description = "The load balancer, which routes to the voters that are ready."
  value       = "${aws_lb.voters.dns_name}:${local.port}"
}

output "connect" {
  value = replace(replace(local.engine.connect, "{store}", local.store), "{host}", aws_lb.voters.dns_name)
}

output "list_voters" {
  description = "Prints the addresses at which to log in, and to scrape /metrics on port 8080."
  value = join(" ", [
    "aws ec2 describe-instances --region ${aws_lb.voters.region}",
    "--filters Name=tag:aws:autoscaling:groupName,Values=${module.voters.name} Name=instance-state-name,Values=running",
    "--query 'Reservations[].Instances[].[InstanceId,PrivateIpAddress]' --output text",
  ])
}

output "store" {
  description = "The value for muster's --store option."
  value       = local.store
}

output "voter_group" {
  value = module.voters.name
}

output "worker_group" {
  value = one(module.workers[*].name)
}

output "roles" {
  description = "The names of the IAM roles, to which you may attach more policies."
  value       = { voter = module.voters.role, worker = one(module.workers[*].role) }
}

output "security_groups" {
  description = "Instances that have `client` may reach the load balancer. Add rules to `worker` for your workloads."
  value       = local.groups
}
