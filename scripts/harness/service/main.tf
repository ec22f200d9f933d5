# One service, in the style of the popular modules: nearly every argument comes from a variable.
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "name" { type = string }
variable "vpc_id" { type = string }

variable "create" {
  type    = bool
  default = true
}

variable "tags" {
  type    = map(string)
  default = {}
}

variable "role_tags" {
  type    = map(string)
  default = {}
}

variable "retention_days" {
  type    = number
  default = 7
}

variable "session_hours" {
  type    = number
  default = 1
}

variable "purpose" {
  type    = string
  default = "serving"
}

variable "display_name" {
  type    = string
  default = null
}

variable "immutable_images" {
  type    = bool
  default = false
}

variable "statements" {
  type = list(object({
    sid       = optional(string)
    actions   = list(string)
    resources = optional(list(string), ["*"])
  }))
  default = [{ actions = ["logs:PutLogEvents"] }]
}

variable "policies" {
  type    = map(string)
  default = {}
}

variable "ingress_rules" {
  type    = any
  default = []
}

locals {
  tags = merge({ Name = var.name }, var.tags)
}

resource "aws_cloudwatch_log_group" "this" {
  count = var.create ? 1 : 0

  name              = "/services/${var.name}"
  retention_in_days = var.retention_days
  tags              = local.tags
}

resource "aws_sns_topic" "this" {
  count = var.create ? 1 : 0

  name         = var.name
  display_name = coalesce(var.display_name, "Service")
}

resource "aws_ecr_repository" "this" {
  count = var.create ? 1 : 0

  name                 = var.name
  image_tag_mutability = var.immutable_images ? "IMMUTABLE" : "MUTABLE"
}

data "aws_iam_policy_document" "trust" {
  statement {
    actions = ["sts:AssumeRole"]

    principals {
      type        = "Service"
      identifiers = ["lambda.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "this" {
  count = var.create ? 1 : 0

  name                 = var.name
  description          = "The role for ${var.purpose}"
  max_session_duration = var.session_hours * 3600
  assume_role_policy   = data.aws_iam_policy_document.trust.json
  tags                 = merge(local.tags, var.role_tags)
}

data "aws_iam_policy_document" "this" {
  dynamic "statement" {
    for_each = var.statements

    content {
      sid       = statement.value.sid
      actions   = statement.value.actions
      resources = statement.value.resources
    }
  }
}

resource "aws_iam_role_policy" "this" {
  count = var.create && length(var.statements) > 0 ? 1 : 0

  name   = "own"
  role   = aws_iam_role.this[0].name
  policy = data.aws_iam_policy_document.this.json
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each = { for key, arn in var.policies : key => arn if var.create }

  role       = aws_iam_role.this[0].name
  policy_arn = each.value
}

resource "aws_security_group" "this" {
  count = var.create ? 1 : 0

  name   = var.name
  vpc_id = var.vpc_id
  tags   = local.tags

  dynamic "ingress" {
    for_each = var.ingress_rules

    content {
      from_port   = ingress.value.port
      to_port     = try(ingress.value.to_port, ingress.value.port)
      protocol    = lookup(ingress.value, "protocol", "tcp")
      cidr_blocks = compact(split(",", lookup(ingress.value, "cidrs", "10.0.0.0/8")))
    }
  }
}
