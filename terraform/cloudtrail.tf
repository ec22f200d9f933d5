# Live drift: CloudTrail's write calls reach the scanner through a queue of their own, which folds bursts and is never
# stuck behind a scheduled scan.

locals {
  feed_count    = var.cloudtrail.enabled ? 1 : 0
  own_bus_count = var.cloudtrail.enabled && var.cloudtrail.organization_id == null && length(var.cloudtrail.accounts) > 0 ? 1 : 0
  trail_count   = var.cloudtrail.enabled && var.cloudtrail.create_trail ? 1 : 0
  trail_arn     = "arn:${local.partition}:cloudtrail:${local.region}:${local.account}:trail/${var.name}"
  trail_statements = [for action, resource in {
    "s3:GetBucketAcl" = aws_s3_bucket.data.arn
    "s3:PutObject"    = "${aws_s3_bucket.data.arn}/trail/*"
    } : {
    Effect    = "Allow"
    Principal = { Service = "cloudtrail.amazonaws.com" }
    Action    = action
    Resource  = resource
    Condition = { StringEquals = { "aws:SourceArn" = local.trail_arn } }
  }]
}

resource "aws_cloudtrail" "this" {
  count                 = local.trail_count
  name                  = var.name
  s3_bucket_name        = aws_s3_bucket_policy.data.bucket
  s3_key_prefix         = "trail"
  is_multi_region_trail = true
  tags                  = var.tags

  event_selector {
    read_write_type = "WriteOnly"
  }
}

resource "aws_sqs_queue" "trail" {
  count                      = local.feed_count
  name                       = "${var.name}-trail"
  visibility_timeout_seconds = ceil(var.functions.scanner_timeout * 1.2)
  # A record holds the parameters of its call, so none is kept for long, and none goes to the dead-letter queue.
  message_retention_seconds = 3600
  sqs_managed_sse_enabled   = true
  tags                      = var.tags
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "events.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = "${local.queue_arn}-trail"
      Condition = { ArnEquals = { "aws:SourceArn" = concat(["${local.rule_arn}-write-calls"], aws_cloudwatch_event_rule.forwarded[*].arn) } }
    }]
  })
}

resource "aws_lambda_event_source_mapping" "trail" {
  count                              = local.feed_count
  event_source_arn                   = aws_sqs_queue.trail[0].arn
  function_name                      = module.function["drift-scan"].arn
  batch_size                         = 200
  maximum_batching_window_in_seconds = 2
  function_response_types            = ["ReportBatchItemFailures"]

  scaling_config {
    maximum_concurrency = 2
  }
}

module "feed" {
  source = "./modules/forward-events"
  count  = local.feed_count

  name                 = var.name
  queue                = { arn = aws_sqs_queue.trail[0].arn }
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
}

# The default bus is shared, so its policy may only be added to, and statements that are added at once undo each other.
# A list of accounts therefore sends to a bus of our own, whose policy is written whole.
resource "aws_cloudwatch_event_bus" "forwarded" {
  count = local.own_bus_count
  name  = "${var.name}-write-calls"
  tags  = var.tags
}

resource "aws_cloudwatch_event_bus_policy" "forwarded" {
  count          = local.own_bus_count
  event_bus_name = aws_cloudwatch_event_bus.forwarded[0].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "Forwarders"
      Effect    = "Allow"
      Principal = { AWS = [for account in distinct(var.cloudtrail.accounts) : "arn:${local.partition}:iam::${account}:root"] }
      Action    = "events:PutEvents"
      Resource  = aws_cloudwatch_event_bus.forwarded[0].arn
    }]
  })
}

resource "aws_cloudwatch_event_rule" "forwarded" {
  count          = local.own_bus_count
  name           = "${var.name}-write-calls"
  event_bus_name = aws_cloudwatch_event_bus.forwarded[0].name
  event_pattern  = jsonencode(yamldecode(file("${path.module}/modules/forward-events/write-calls.yaml")))
  tags           = var.tags
}

resource "aws_cloudwatch_event_target" "forwarded" {
  count          = local.own_bus_count
  rule           = aws_cloudwatch_event_rule.forwarded[0].name
  event_bus_name = aws_cloudwatch_event_bus.forwarded[0].name
  arn            = aws_sqs_queue.trail[0].arn
}

resource "aws_cloudwatch_event_permission" "organization" {
  count        = var.cloudtrail.enabled && var.cloudtrail.organization_id != null ? 1 : 0
  statement_id = "${var.name}-organization"
  principal    = "*"

  condition {
    key   = "aws:PrincipalOrgID"
    type  = "StringEquals"
    value = var.cloudtrail.organization_id
  }
}
