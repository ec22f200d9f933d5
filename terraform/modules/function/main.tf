# One function, with a role and a log group of its own. This module is internal.

locals {
  has_file = try(fileexists(var.package.file), false)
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
  name = "function"
  role = aws_iam_role.this.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(jsondecode(var.statements), [
      { Effect = "Allow", Action = ["logs:CreateLogStream", "logs:PutLogEvents"], Resource = ["${aws_cloudwatch_log_group.this.arn}:*"] },
      { Effect = "Allow", Action = ["sqs:SendMessage"], Resource = [var.dead_letter_arn] },
    ])
  })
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
