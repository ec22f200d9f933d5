output "role_pattern" {
  description = "The value for the main module's settings.drift.role_pattern."
  value       = "arn:${data.aws_partition.current.partition}:iam::{account}:role/${var.name}-reader"
}

output "templates" {
  description = "The CloudFormation templates, for the management account, which StackSets leave out."
  value       = { for name, set in local.stack_sets : name => set.template }
}
