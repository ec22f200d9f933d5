# What invokes the functions: writes to states, and the schedules.

locals {
  bridged = distinct([for one in var.attach : one.bucket if lower(one.events) == "eventbridge"])
  topics  = { for one in var.attach : "${one.bucket}/${one.prefix}" => one.topic_arn if lower(one.events) == "topic" }
  schedules = merge(
    {
      state-check = { minutes = var.schedule_minutes.sweep, job = "sweep" }
      drift-scan  = { minutes = var.schedule_minutes.scan, job = "schedule" }
      lock-reaper = { minutes = var.schedule_minutes.locks, job = "reap" }
    },
    # It sends what a route could not take, and closes the pages of acknowledged findings.
    { for _ in range(min(1, length(local.routes))) : "notify" => { minutes = length(local.given_objects.pagerduty) > 0 ? 1 : 5, job = "deliver" } },
    { for _ in range(local.drill_count) : "drill" => { minutes = var.schedule_minutes.drill, job = "drill" } },
  )

  # Every other commercial region is opt-in, as each new one will be.
  default_regions = "^(us-(east|west)-[12]|ca-central-1|sa-east-1|eu-(west-[123]|central-1|north-1)|ap-(northeast-[123]|southeast-[12]|south-1))$"
  topic_regions   = { for name, arn in local.topics : name => split(":", arn)[3] }
  is_opt_in       = local.partition == "aws" && !can(regex(local.default_regions, local.region))
  topic_principals = {
    for name, region in local.topic_regions :
    name => local.partition != "aws" || region == local.region || can(regex(local.default_regions, region)) ? "sns.amazonaws.com" : "sns.${region}.amazonaws.com"
  }
}

resource "aws_lambda_permission" "state_bucket" {
  count          = local.bucket_count
  function_name  = module.function["state-check"].name
  action         = "lambda:InvokeFunction"
  principal      = "s3.amazonaws.com"
  source_arn     = aws_s3_bucket.state[0].arn
  source_account = local.account
}

# There is no filter, because a state needs no suffix.
resource "aws_s3_bucket_notification" "state" {
  count      = local.bucket_count
  bucket     = aws_s3_bucket_versioning.state[0].bucket
  depends_on = [aws_lambda_permission.state_bucket]

  lambda_function {
    lambda_function_arn = module.function["state-check"].arn
    events              = ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]
  }
}

resource "aws_cloudwatch_event_rule" "attached" {
  count = min(1, length(local.bridged))
  name  = "${var.name}-state-writes"
  tags  = var.tags
  event_pattern = jsonencode({
    source      = ["aws.s3"]
    detail-type = ["Object Created", "Object Deleted"]
    detail      = { bucket = { name = local.bridged } }
  })

  lifecycle {
    precondition {
      condition     = alltrue([for one in local.backends : one.region == local.region if contains(local.bridged, one.bucket)])
      error_message = "A bucket sends to EventBridge only in its own region. For one elsewhere, set events to topic or sweep."
    }
  }
}

resource "aws_lambda_permission" "attached_rule" {
  count         = length(aws_cloudwatch_event_rule.attached)
  function_name = module.function["state-check"].name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.attached[0].arn
}

resource "aws_cloudwatch_event_target" "attached" {
  count      = length(aws_cloudwatch_event_rule.attached)
  rule       = aws_cloudwatch_event_rule.attached[0].name
  arn        = module.function["state-check"].arn
  depends_on = [aws_lambda_permission.attached_rule]

  dead_letter_config {
    arn = aws_sqs_queue.dead_letters.arn
  }
}

resource "aws_lambda_permission" "attached_topic" {
  for_each      = local.topics
  function_name = module.function["state-check"].name
  action        = "lambda:InvokeFunction"
  principal     = local.topic_principals[each.key]
  source_arn    = each.value

  lifecycle {
    precondition {
      condition     = !local.is_opt_in || local.topic_regions[each.key] == local.region
      error_message = "SNS does not deliver from another region to a function in an opt-in one. Set events to sweep for ${each.key}."
    }
  }
}

resource "aws_sns_topic_subscription" "attached" {
  for_each   = local.topics
  region     = local.topic_regions[each.key]
  topic_arn  = each.value
  protocol   = "lambda"
  endpoint   = module.function["state-check"].arn
  depends_on = [aws_lambda_permission.attached_topic]

  # SNS takes a dead-letter queue only in the topic's region. Elsewhere the sweep makes up for a lost event.
  redrive_policy = local.topic_regions[each.key] == local.region ? local.undelivered : null
}

resource "aws_scheduler_schedule_group" "this" {
  name = var.name
  tags = var.tags
}

resource "aws_iam_role" "scheduler" {
  name                 = "${var.name}-scheduler"
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "scheduler.amazonaws.com" }
      Condition = { StringEquals = { "aws:SourceArn" = aws_scheduler_schedule_group.this.arn } }
    }]
  })
}

resource "aws_iam_role_policy" "scheduler" {
  name = "invoke"
  role = aws_iam_role.scheduler.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "lambda:InvokeFunction", Resource = [for name in keys(local.schedules) : module.function[name].arn] },
      { Effect = "Allow", Action = "sqs:SendMessage", Resource = aws_sqs_queue.dead_letters.arn },
    ]
  })
}

resource "aws_scheduler_schedule" "this" {
  for_each            = { for function, schedule in local.schedules : function => schedule if function != "drill" }
  name                = each.key
  group_name          = aws_scheduler_schedule_group.this.name
  schedule_expression = "rate(${each.value.minutes} minute${each.value.minutes == 1 ? "" : "s"})"

  # A schedule fires as soon as it exists, so all that its function needs must exist first.
  depends_on = [
    aws_iam_role_policy.scheduler,
    aws_s3_bucket_notification.state,
    aws_dynamodb_table.locks,
    aws_sns_topic_subscription.notify,
    module.reader,
  ]

  flexible_time_window {
    mode = "OFF"
  }

  target {
    arn      = module.function[each.key].arn
    role_arn = aws_iam_role.scheduler.arn
    input    = jsonencode({ job = each.value.job })

    dead_letter_config {
      arn = aws_sqs_queue.dead_letters.arn
    }

    retry_policy {
      maximum_event_age_in_seconds = 900
      maximum_retry_attempts       = 3
    }
  }
}
