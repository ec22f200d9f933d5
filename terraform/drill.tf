# What a drill needs. The function exists only with schedule_minutes.drill.

locals {
  drill_count = var.schedule_minutes.drill == null ? 0 : 1
}

# Nothing is ever published to it. A drill writes a state that describes it wrongly, and so has drift to find.
resource "aws_sns_topic" "drill" {
  name         = "${var.name}-drill"
  display_name = "tfwarden drill"
  tags         = var.tags
}

resource "aws_scheduler_schedule" "drill" {
  count               = local.drill_count
  name                = "drill"
  group_name          = aws_scheduler_schedule_group.this.name
  schedule_expression = "rate(${var.schedule_minutes.drill} minute${var.schedule_minutes.drill == 1 ? "" : "s"})"

  # It fires as soon as it exists, and would find whatever came after it broken.
  depends_on = [
    aws_scheduler_schedule.this,
    aws_lambda_event_source_mapping.work,
    aws_lambda_event_source_mapping.trail,
    aws_cloudwatch_event_target.attached,
    aws_sns_topic_subscription.attached,
    module.feed,
  ]

  flexible_time_window {
    mode = "OFF"
  }

  target {
    arn      = module.function["drill"].arn
    role_arn = aws_iam_role.scheduler.arn

    dead_letter_config {
      arn = aws_sqs_queue.dead_letters.arn
    }
  }
}
