output "backend" {
  description = "A backend block for the bucket. Give each configuration a key of its own."
  value = !local.creates_bucket ? null : join("\n", compact([
    "backend \"s3\" {",
    "  bucket         = \"${aws_s3_bucket.state[0].bucket}\"",
    "  key            = \"CHOOSE/A/KEY.tfstate\"",
    "  region         = \"${local.region}\"",
    "  encrypt        = true",
    "  kms_key_id     = \"${local.kms_key_arn}\"",
    "  use_lockfile   = true",
    local.creates_table ? "  dynamodb_table = \"${local.lock_table}\"" : "",
    "}",
  ]))
}

output "state_bucket" {
  description = "The name of the state bucket."
  value       = one(aws_s3_bucket.state[*].bucket)
}

output "lock_table" {
  description = "The name of the lock table."
  value       = one(aws_dynamodb_table.locks[*].name)
}

output "kms_key_arn" {
  description = "The key that encrypts the states."
  value       = local.kms_key_arn
}

output "config_url" {
  description = "The value for TFWARDEN_CONFIG."
  value       = local.config_url
}

output "report_url" {
  description = "The report, which each scan writes anew."
  value       = "s3://${aws_s3_bucket.data.id}/report.html"
}

output "log_url" {
  description = "The log of findings and decisions, as JSON lines."
  value       = "s3://${aws_s3_bucket.data.id}/log/"
}

output "alerts_topic_arn" {
  description = "The topic that carries each alert as JSON."
  value       = aws_sns_topic.alerts.arn
}

output "text_topic_arn" {
  description = "The topic that carries each alert as readable text, and the alarms."
  value       = aws_sns_topic.text.arn
}

output "scanner_role_arn" {
  description = "The role that reader roles in other accounts must trust."
  value       = module.function["drift-scan"].role_arn
}

output "revert_function_role_arn" {
  description = "The role that revert roles in other accounts must trust. Null without a revert rule."
  value       = try(module.function["drift-revert"].role_arn, null)
}

output "function_role_arns" {
  description = "The roles that a bucket, lock table or key in another account must allow."
  value       = [for name in concat(["drift-scan", "lock-reaper", "state-check"], [for name in local.function_names : name if contains(["drift-revert", "drill"], name)]) : module.function[name].role_arn]
}

output "event_bus_arn" {
  description = "Where other regions and accounts forward CloudTrail's write calls."
  value       = "arn:${local.partition}:events:${local.region}:${local.account}:event-bus/${local.own_bus_count == 0 ? "default" : aws_cloudwatch_event_bus.forwarded[0].name}"
}

output "policies" {
  description = "IAM policy documents: state_user, cli_reader, cli_operator and recorder."
  value = { for holder in ["state_user", "cli_reader", "cli_operator", "recorder"] : holder => jsonencode({
    Version   = "2012-10-17"
    Statement = concat(local.own_statements[holder], local.backend_statements[holder].all)
  }) }
}

output "policy_parts" {
  description = "Each of those as a list of documents, each small enough for a managed policy."
  value = { for holder in ["state_user", "cli_reader", "cli_operator", "recorder"] : holder => [
    for statements in concat(holder == "state_user" ? [] : [jsonencode(local.own_statements[holder])], [for group in local.backend_statements[holder].groups : jsonencode(group)]) :
    jsonencode({ Version = "2012-10-17", Statement = jsondecode(statements) })
  ] }
}
