# One team's ten resources.

variable "name" {}
variable "upstream" { default = "none" }
variable "days" { default = 30 }

data "aws_iam_policy_document" "lambda" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["lambda.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "each" {
  for_each           = toset(["web", "jobs"])
  name               = "${var.name}-${each.key}"
  assume_role_policy = data.aws_iam_policy_document.lambda.json
}

resource "aws_cloudwatch_log_group" "each" {
  for_each          = aws_iam_role.each
  name              = "/${each.value.name}"
  retention_in_days = var.days
}

resource "aws_sns_topic" "each" {
  count = 2
  name  = "${var.name}-${count.index}"
}

resource "aws_ssm_parameter" "each" {
  for_each = { own = aws_sns_topic.each[0].arn, upstream = var.upstream, code = filemd5("${path.module}/main.tf"), name = var.name }
  name     = "/${var.name}/${each.key}"
  type     = "String"
  value    = each.value
}

output "topic" { value = aws_sns_topic.each[0].arn }
