# The role that providers read one account with. It sees settings, and not contents.

data "aws_partition" "current" {}

locals {
  # ReadOnlyAccess allows most of these.
  contents = [
    "s3:GetObject", "s3:GetObjectVersion", "s3:GetObjectTorrent", "s3:GetObjectVersionTorrent",
    "dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Query", "dynamodb:Scan", "dynamodb:PartiQLSelect", "dynamodb:GetRecords",
    "dax:GetItem", "dax:BatchGetItem", "dax:Query", "dax:Scan", "cassandra:Select", "sdb:Select", "sdb:GetAttributes",
    "sqs:ReceiveMessage", "kinesis:GetRecords",
    "ssm:GetParameter", "ssm:GetParameters", "ssm:GetParametersByPath", "ssm:GetParameterHistory", "ssm:GetCommandInvocation",
    "secretsmanager:GetSecretValue", "secretsmanager:BatchGetSecretValue",
    "logs:GetLogEvents", "logs:FilterLogEvents", "logs:GetLogRecord", "logs:StartQuery", "logs:GetQueryResults", "logs:StartLiveTail",
    "athena:GetQueryResults", "rds:DownloadDBLogFilePortion", "rds:DownloadCompleteDBLogFile", "states:GetExecutionHistory",
    "ec2:GetConsoleOutput", "ec2:GetConsoleScreenshot", "ec2:GetPasswordData", "ecr:GetDownloadUrlForLayer",
    "codecommit:GitPull", "codecommit:GetFile", "codecommit:GetBlob", "cognito-idp:ListUsers", "es:ESHttpGet",
  ]
  widened = [for action in var.also_allow : "(?i)^${replace(action, "*", ".*")}$"]
  denied  = [for action in local.contents : action if !anytrue([for pattern in local.widened : can(regex(pattern, action))])]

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
      [for effect, actions in { Deny = local.denied_everywhere, Allow = var.also_allow } : { Effect = effect, Action = actions, Resource = "*" } if length(actions) > 0],
      [for action in local.denied : { Effect = "Deny", Action = [action], NotResource = var.readable_objects } if !contains(local.denied_everywhere, action)],
      [for _ in range(var.decrypt_lambda_variables ? 1 : 0) : {
        Effect = "Allow", Action = ["kms:Decrypt"], Resource = "*", Condition = { StringLike = { "kms:ViaService" = "lambda.*" } }
      }],
    )
  })
}
