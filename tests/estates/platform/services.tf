resource "aws_s3_bucket" "team" {
  for_each = local.teams
  bucket   = "platform-${each.key}"
}

resource "aws_s3_bucket_public_access_block" "team" {
  for_each = local.teams
  bucket   = aws_s3_bucket.team[each.key].id
}

resource "aws_s3_bucket_policy" "web" {
  count  = local.second
  bucket = aws_s3_bucket_public_access_block.team["web"].id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = "*", Action = "s3:GetObject", Resource = "${aws_s3_bucket.team["web"].arn}/*" }]
  })
}

resource "aws_sns_topic" "team" {
  for_each = local.teams
  name     = "platform-${each.key}"
}

resource "aws_sqs_queue" "team" {
  for_each = local.teams
  name     = "platform-${each.key}"

  # Code that gains a policy of its own, for one topic.
  policy = var.step < 2 || each.key == "jobs" ? null : jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow", Principal = "*", Action = "sqs:SendMessage", Resource = "*"
      Condition = { ArnEquals = { "aws:SourceArn" = aws_sns_topic.team[each.key].arn } }
    }]
  })
}

resource "aws_sns_topic_subscription" "team" {
  for_each  = local.staffed
  topic_arn = aws_sns_topic.team[each.key].arn
  protocol  = "sqs"
  endpoint  = aws_sqs_queue.team[each.key].arn
}

resource "aws_lambda_function" "team" {
  for_each      = toset(["api", "web"])
  function_name = "platform-${each.key}"
  role          = aws_iam_role.team[each.key].arn
  runtime       = "python3.12"
  handler       = "main.handle"
  filename      = "code.zip"
  description   = "canary-Zq81xK2-function"

  environment {
    variables = { DATABASE = "postgres://app:canary-Zq81xK2@db.example/app" }
  }
}

resource "aws_lambda_function_url" "web" {
  count              = local.second
  function_name      = aws_lambda_function.team["web"].function_name
  authorization_type = "NONE"
}

resource "aws_lambda_permission" "events" {
  count         = local.second
  function_name = aws_lambda_function.team["api"].arn
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.this.arn
}

resource "aws_cloudwatch_event_rule" "this" {
  name          = "platform"
  event_pattern = jsonencode({ source = ["platform"], detail = { code = ["canary-Zq81xK2-pattern"] } })
}

resource "aws_cloudwatch_event_target" "this" {
  count     = local.second
  rule      = aws_cloudwatch_event_rule.this.name
  target_id = "api"
  arn       = aws_lambda_function.team["api"].arn
  input     = jsonencode({ k = "canary-Zq81xK2-input", retries = 1 })
}

resource "aws_sfn_state_machine" "this" {
  name     = "platform"
  role_arn = aws_iam_role.team["jobs"].arn
  definition = jsonencode({
    StartAt = "Call"
    States = {
      Call = { Type = "Pass", End = true, Parameters = { Timeout = 5, Headers = { Authorization = "Bearer canary-Zq81xK2" }, Url = "https://hooks.example/canary-Zq81xK2" } }
    }
  })
}

resource "aws_ecs_task_definition" "this" {
  family       = "platform"
  track_latest = true
  container_definitions = jsonencode([{
    name        = "app", image = "app:1", memory = 128, essential = true
    command     = ["run", "--key", "canary-Zq81xK2-command"]
    environment = [{ name = "DSN", value = "canary-Zq81xK2-task" }]
  }])
}

resource "aws_ecr_repository" "this" {
  name = "platform"
}

resource "aws_apigatewayv2_api" "this" {
  name          = "platform"
  protocol_type = "HTTP"
}

resource "aws_apigatewayv2_stage" "this" {
  api_id          = aws_apigatewayv2_api.this.id
  name            = "live"
  auto_deploy     = true
  stage_variables = { backend = "canary-Zq81xK2-stage" }
}

resource "aws_dynamodb_table" "this" {
  name                        = "platform"
  hash_key                    = "id"
  billing_mode                = "PAY_PER_REQUEST"
  deletion_protection_enabled = true

  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_secretsmanager_secret" "this" {
  name       = "platform"
  kms_key_id = aws_kms_key.this.arn
}

resource "aws_launch_template" "this" {
  name      = "platform"
  user_data = base64encode("#!/bin/sh\nlogin canary-Zq81xK2-script\n")

  metadata_options {
    http_tokens = "required"
  }
}
