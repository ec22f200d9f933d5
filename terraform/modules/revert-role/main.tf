# The role that drift-revert gives to providers. It may do just what the allow-list needs for the chosen types.

locals {
  patterns = [for pattern in var.types : "^${replace(replace(pattern, "*", ".*"), "?", ".")}$"]
  actions = sort(distinct(flatten([
    for type, actions in local.actions_by_type : actions if anytrue([for pattern in local.patterns : can(regex(pattern, type))])
  ])))
}

resource "aws_iam_role" "this" {
  name                 = var.name
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { AWS = var.function_role_arn } }]
  })
}

resource "aws_iam_role_policy" "this" {
  name = "revert"
  role = aws_iam_role.this.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = local.actions, Resource = "*" }]
  })

  lifecycle {
    precondition {
      condition     = length(local.actions) > 0
      error_message = "No type that drift-revert can put back matches ${join(" or ", var.types)}. docs/revert.md lists them."
    }
  }
}
