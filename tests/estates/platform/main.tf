# A platform in the style of the popular modules, which grows in three steps. Every string that could hold a secret
# holds a canary.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  s3_use_path_style = true

  default_tags {
    tags = { owner = "platform" }
  }
}

variable "step" {
  default = 3
}

locals {
  # Step 1 has the parents, step 2 gives them siblings, and step 3 changes which.
  second   = var.step >= 2 ? 1 : 0
  teams    = toset(["api", "jobs", "web"])
  staffed  = var.step >= 2 ? local.teams : toset([])
  policies = [[], ["ReadOnlyAccess", "AmazonS3FullAccess"], ["ReadOnlyAccess", "AmazonSQSFullAccess"]][var.step - 1]
  ports    = [[], [80, 443], [443, 8443]][var.step - 1]
  trust = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
  read = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = [for n in range(40) : "s3:Get${n}"], Resource = "*" }] })
}

output "ids" {
  value = {
    vpc      = aws_vpc.this.id
    group    = aws_security_group.team["web"].id
    bare     = aws_security_group.bare.id
    listener = aws_lb_listener.this.arn
    balancer = aws_lb.this.arn
    target   = aws_lb_target_group.this.arn
    zone     = aws_route53_zone.this.zone_id
    topic    = aws_sns_topic.team["api"].arn
    queue    = aws_sqs_queue.team["api"].arn
    api      = aws_apigatewayv2_api.this.id
    machine  = aws_sfn_state_machine.this.arn
    key      = aws_kms_key.this.id
    role     = aws_iam_role.team["api"].arn
  }
}
