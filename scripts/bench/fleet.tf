# Many cheap resources of four services. Reading one takes from one to three calls.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "quarter" {
  default = 250
}

locals {
  names = [for n in range(var.quarter) : format("bench-%04d", n)]
}

resource "aws_iam_role" "each" {
  count = var.quarter
  name  = local.names[count.index]
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_sns_topic" "each" {
  count = var.quarter
  name  = local.names[count.index]
}

resource "aws_cloudwatch_log_group" "each" {
  count             = var.quarter
  name              = local.names[count.index]
  retention_in_days = 14
}

resource "aws_ssm_parameter" "each" {
  count = var.quarter
  name  = local.names[count.index]
  type  = "String"
  value = "value-${count.index}"
}
