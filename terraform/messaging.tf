# The alert topics and the queues.

resource "aws_sns_topic" "alerts" {
  name = "${var.name}-alerts"
  tags = var.tags
}

resource "aws_sns_topic" "text" {
  name = "${var.name}-alerts-text"
  tags = var.tags
}

resource "aws_sns_topic_subscription" "email" {
  for_each  = var.alerts.emails
  topic_arn = aws_sns_topic.text.arn
  protocol  = "email"
  endpoint  = each.value
}

resource "aws_sns_topic_subscription" "notify" {
  topic_arn      = aws_sns_topic.alerts.arn
  protocol       = "lambda"
  endpoint       = module.function["notify"].arn
  redrive_policy = local.undelivered
  depends_on     = [aws_lambda_permission.notify]
}

resource "aws_sns_topic_subscription" "alarms" {
  topic_arn           = aws_sns_topic.text.arn
  protocol            = "lambda"
  endpoint            = module.function["notify"].arn
  filter_policy       = jsonencode({ NewStateValue = ["ALARM"] })
  filter_policy_scope = "MessageBody"
  depends_on          = [aws_lambda_permission.notify]
}

resource "aws_lambda_permission" "notify" {
  for_each      = { alerts = aws_sns_topic.alerts.arn, alarms = aws_sns_topic.text.arn }
  function_name = module.function["notify"].name
  action        = "lambda:InvokeFunction"
  principal     = "sns.amazonaws.com"
  source_arn    = each.value
}

locals {
  queue_arn = "arn:${local.partition}:sqs:${local.region}:${local.account}:${var.name}"
  rule_arn  = "arn:${local.partition}:events:${local.region}:${local.account}:rule/${var.name}"
  redrive   = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead_letters.arn, maxReceiveCount = 5 })

  undelivered = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead_letters.arn })
}

resource "aws_sqs_queue" "dead_letters" {
  name                      = "${var.name}-dead-letters"
  message_retention_seconds = 14 * 24 * 3600
  sqs_managed_sse_enabled   = true
  tags                      = var.tags
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = ["events.amazonaws.com", "sns.amazonaws.com"] }
      Action    = "sqs:SendMessage"
      Resource  = "${local.queue_arn}-dead-letters"
      Condition = { ArnLike = { "aws:SourceArn" = concat([aws_sns_topic.alerts.arn, "${local.rule_arn}-*"], values(local.topics)) } }
    }]
  })
}

# AWS advises six times the function's timeout, so that a throttled job is not delivered twice. Ours can safely run twice,
# and a run's alerts wait for its last job, so a job that was killed comes back as soon as it can.
resource "aws_sqs_queue" "work" {
  name                       = "${var.name}-work"
  visibility_timeout_seconds = ceil(var.functions.scanner_timeout * 1.2)
  sqs_managed_sse_enabled    = true
  redrive_policy             = local.redrive
  tags                       = var.tags
}

resource "aws_lambda_event_source_mapping" "work" {
  event_source_arn        = aws_sqs_queue.work.arn
  function_name           = module.function["drift-scan"].arn
  batch_size              = 1
  function_response_types = ["ReportBatchItemFailures"]

  # A limit here, unlike reserved concurrency, works in a new account whose whole quota is 10.
  scaling_config {
    maximum_concurrency = var.functions.scanners
  }
}
