# The role that providers read one account with. It sees settings, and not contents.

data "aws_partition" "current" {}

locals {
  contents = flatten([for service, actions in yamldecode(file("${path.module}/contents.yaml")) : formatlist("${service}:%s", actions)])
  widened  = [for action in var.also_allow : "(?i)^${replace(action, "*", ".*")}$"]
  denied   = [for action in local.contents : action if !anytrue([for pattern in local.widened : can(regex(pattern, action))])]

  # The provider reads settings with these, and ReadOnlyAccess lacks them.
  missing = ["glue:GetPartitionIndexes", "airflow:GetEnvironment"]

  denied_everywhere = [for action in local.denied : action if action != "s3:GetObject" || length(var.readable_objects) == 0]
}

resource "aws_iam_role" "this" {
  name                 = var.name
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { AWS = concat([var.scanner_role_arn], var.also_trust) } }]
  })
}

resource "aws_iam_role_policy_attachment" "read_only" {
  role       = aws_iam_role.this.name
  policy_arn = "arn:${data.aws_partition.current.partition}:iam::aws:policy/ReadOnlyAccess"
}

resource "aws_iam_role_policy" "contents" {
  name = "contents"
  role = aws_iam_role.this.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [for effect, actions in { Deny = local.denied_everywhere, Allow = concat(local.missing, var.also_allow) } : { Effect = effect, Action = actions, Resource = "*" } if length(actions) > 0],
      [for action in local.denied : { Effect = "Deny", Action = [action], NotResource = var.readable_objects } if !contains(local.denied_everywhere, action)],
      [for _ in range(var.decrypt_lambda_variables ? 1 : 0) : {
        Effect = "Allow", Action = ["kms:Decrypt"], Resource = "*", Condition = { StringLike = { "kms:ViaService" = "lambda.*" } }
      }],
    )
  })
}
