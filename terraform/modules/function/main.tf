# One function, with a role and a log group of its own. This module is internal.

locals {
  has_file = try(fileexists(var.package.file), false)
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(jsondecode(var.statements), [
      { Effect = "Allow", Action = ["logs:CreateLogStream", "logs:PutLogEvents"], Resource = ["${aws_cloudwatch_log_group.this.arn}:*"] },
      { Effect = "Allow", Action = ["sqs:SendMessage"], Resource = [var.dead_letter_arn] },
    ])
  })
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${var.name}"
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

resource "aws_iam_role" "this" {
  name                 = var.name
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "this" {
  name   = "function"
  role   = aws_iam_role.this.id
  policy = local.policy

  # A bucket that moves out of this policy must be in another first.
  depends_on = [aws_iam_role_policy_attachment.more]

  lifecycle {
    precondition {
      condition     = length(local.policy) <= 10240
      error_message = "The policy of ${var.name} has ${length(local.policy)} characters, and IAM allows 10,240. Use drift.role_pattern in place of a role for each account, or name fewer secrets."
    }
  }
}

resource "aws_iam_policy" "more" {
  count  = length(var.more_statements)
  name   = "${var.name}-${count.index + 2}"
  policy = jsonencode({ Version = "2012-10-17", Statement = jsondecode(var.more_statements[count.index]) })
  tags   = var.tags

  lifecycle {
    precondition {
      condition     = length(var.more_statements[count.index]) <= 6100
      error_message = "A policy of ${var.name} would pass IAM's 6,144 characters. Attach buckets with fewer keys, or with shorter prefixes."
    }
  }
}

resource "aws_iam_role_policy_attachment" "more" {
  count      = length(var.more_statements)
  role       = aws_iam_role.this.name
  policy_arn = aws_iam_policy.more[count.index].arn
}

resource "aws_lambda_function" "this" {
  function_name    = var.name
  role             = aws_iam_role.this.arn
  runtime          = "provided.al2023"
  handler          = "bootstrap"
  architectures    = [var.architecture]
  memory_size      = var.size.memory
  timeout          = var.size.timeout
  filename         = var.package.file
  source_code_hash = local.has_file ? filebase64sha256(var.package.file) : null
  s3_bucket        = var.package.bucket
  s3_key           = var.package.key
  tags             = var.tags
  depends_on       = [aws_iam_role_policy.this]

  ephemeral_storage {
    size = var.size.disk
  }

  environment {
    variables = var.environment
  }

  lifecycle {
    precondition {
      condition     = var.package.file == null || local.has_file
      error_message = "${coalesce(var.package.file, "The zip")} is missing. Run `make package ARCH=${var.architecture}`, or set functions.package_dir or functions.package_s3."
    }
  }
}

resource "aws_lambda_function_event_invoke_config" "this" {
  function_name                = aws_lambda_function.this.function_name
  maximum_retry_attempts       = 2
  maximum_event_age_in_seconds = 21600

  destination_config {
    on_failure {
      destination = var.dead_letter_arn
    }
  }
}
