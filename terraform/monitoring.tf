# Who watches the watcher. Alarms go to the readable topic, which depends on no function; notify copies them to the routes.

locals {
  # Three scheduled runs in a row have not finished.
  silences = {
    state-check = { metric = "StateSweeps", minutes = var.schedule_minutes.sweep }
    drift-scan  = { metric = "ScanRuns", minutes = var.schedule_minutes.scan }
    lock-reaper = { metric = "LockSweeps", minutes = var.schedule_minutes.locks }
  }
  alarms = merge(
    { for name in local.function_names : "${name}-errors" => {
      description = "${name} keeps failing. See the log group /aws/lambda/${var.name}-${name}."
      namespace   = "AWS/Lambda", metric = "Errors", dimensions = { FunctionName = module.function[name].name }
      statistic   = "Sum", period = 300, periods = 3, breaching = 2, silence = false
    } },
    { for name, heartbeat in local.silences : "${name}-silent" => {
      description = "${name} has not finished any of its last three scheduled runs. See its log. Just after the first apply, this is expected."
      namespace   = "tfwarden", metric = heartbeat.metric, dimensions = { Deployment = var.name }
      statistic   = "Sum", period = max(heartbeat.minutes, 5) * 60, periods = 3, breaching = 3, silence = true
    } },
    { for _ in range(local.drill_count) : "drill-failed" => {
      description = "The scheduled drill found a broken link. Run tfwarden drill, or see the log group /aws/lambda/${var.name}-drill."
      namespace   = "tfwarden", metric = "DrillFailures", dimensions = { Deployment = var.name }
      statistic   = "Sum", period = 300, periods = 1, breaching = 1, silence = false
    } },
    {
      jobs-failing = {
        description = "The jobs of drift-scan keep failing. See the log group /aws/lambda/${var.name}-drift-scan."
        namespace   = "tfwarden", metric = "JobsFailed", dimensions = { Deployment = var.name }
        statistic   = "Sum", period = 1200, periods = 3, breaching = 2, silence = false
      }
      dead-letters = {
        description = "Work was given up after its retries. See the queue ${aws_sqs_queue.dead_letters.name}."
        namespace   = "AWS/SQS", metric = "ApproximateNumberOfMessagesVisible", dimensions = { QueueName = aws_sqs_queue.dead_letters.name }
        statistic   = "Maximum", period = 300, periods = 1, breaching = 1, silence = false
      }
    },
  )
  charts = {
    "Invocations"    = [for name in local.function_names : ["AWS/Lambda", "Invocations", "FunctionName", module.function[name].name]]
    "Errors"         = concat([for name in local.function_names : ["AWS/Lambda", "Errors", "FunctionName", module.function[name].name]], [["tfwarden", "BadEvents", "Deployment", var.name]])
    "Resources read" = [for metric in ["ResourcesChecked", "ResourcesUnchecked"] : ["tfwarden", metric, "Deployment", var.name]]
    "Alerts"         = [["AWS/SNS", "NumberOfMessagesPublished", "TopicName", aws_sns_topic.alerts.name]]
  }
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each            = local.alarms
  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.description
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = each.value.dimensions
  statistic           = each.value.statistic
  period              = each.value.period
  evaluation_periods  = each.value.periods
  datapoints_to_alarm = each.value.breaching
  threshold           = 1
  comparison_operator = each.value.silence ? "LessThanThreshold" : "GreaterThanOrEqualToThreshold"
  treat_missing_data  = each.value.silence ? "breaching" : "notBreaching"
  alarm_actions       = [aws_sns_topic.text.arn]
  tags                = var.tags
  depends_on          = [aws_scheduler_schedule.this]
}

resource "aws_cloudwatch_dashboard" "this" {
  dashboard_name = var.name
  dashboard_body = jsonencode({
    widgets = concat(
      [{ type = "alarm", width = 24, height = 3, properties = { title = "Alarms", alarms = [for alarm in aws_cloudwatch_metric_alarm.this : alarm.arn] } }],
      [for title, metrics in local.charts : {
        type = "metric", width = 12, height = 6, properties = { title = title, metrics = metrics, region = local.region, stat = "Sum", period = 3600 }
      }],
    )
  })
}
