# Sends one account and region's write calls to tfwarden, with a heartbeat that proves the feed alive.

data "aws_caller_identity" "current" {}
data "aws_region" "current" {}

locals {
  forwards = var.queue == null
  # Roles are global, and one account can forward from several regions.
  role_prefix = "${var.name}-${data.aws_region.current.region}"
  roles       = merge({ heartbeat = "scheduler" }, { for _ in range(local.forwards ? 1 : 0) : "forward" => "events" })
  grants = {
    heartbeat = { Action = "events:TagResource", Resource = aws_cloudwatch_event_rule.this.arn }
    forward   = { Action = "events:PutEvents", Resource = var.event_bus_arn }
  }
}

resource "aws_cloudwatch_event_rule" "this" {
  name          = "${var.name}-write-calls"
  tags          = merge(var.tags, { tfwarden-heartbeat = "on" })
  event_pattern = jsonencode(yamldecode(file("${path.module}/write-calls.yaml")))
}

resource "aws_cloudwatch_event_target" "this" {
  rule     = aws_cloudwatch_event_rule.this.name
  arn      = local.forwards ? var.event_bus_arn : var.queue.arn
  role_arn = try(aws_iam_role.this["forward"].arn, null)
}

resource "aws_iam_role" "this" {
  for_each             = local.roles
  name                 = "${local.role_prefix}-${each.key}"
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "${each.value}.amazonaws.com" }
      Condition = { StringEquals = { "aws:SourceAccount" = data.aws_caller_identity.current.account_id } }
    }]
  })
}

resource "aws_iam_role_policy" "this" {
  for_each = local.roles
  name     = each.key
  role     = aws_iam_role.this[each.key].id
  policy   = jsonencode({ Version = "2012-10-17", Statement = [merge(local.grants[each.key], { Effect = "Allow" })] })
}

# Setting a tag to the value that it has is a write call that changes nothing.
resource "aws_scheduler_schedule" "heartbeat" {
  name                = "${var.name}-heartbeat"
  schedule_expression = "rate(5 minutes)"
  depends_on          = [aws_iam_role_policy.this]

  flexible_time_window {
    mode = "OFF"
  }

  target {
    arn      = "arn:${split(":", aws_cloudwatch_event_rule.this.arn)[1]}:scheduler:::aws-sdk:eventbridge:tagResource"
    role_arn = aws_iam_role.this["heartbeat"].arn
    input    = jsonencode({ ResourceARN = aws_cloudwatch_event_rule.this.arn, Tags = [{ Key = "tfwarden-heartbeat", Value = "on" }] })

    retry_policy {
      maximum_retry_attempts = 0
    }
  }
}
