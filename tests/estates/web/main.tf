# A small service, written as teams write them: rules, routes, attachments and bucket settings are resources of their
# own, there are default tags, and one provider alias points at another region.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "name" {}

provider "aws" {
  s3_use_path_style = true

  default_tags {
    tags = { owner = "shop" }
  }
}

provider "aws" {
  alias  = "ireland"
  region = "eu-west-1"
}

provider "aws" {
  alias = "untagged"
}

locals {
  trust = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = ["lambda.amazonaws.com", "ec2.amazonaws.com"] } }]
  })
  read = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = ["s3:GetObject"], Resource = "*" }] })
}

resource "aws_vpc" "shop" {
  cidr_block = "10.7.0.0/16"
}

resource "aws_subnet" "front" {
  vpc_id     = aws_vpc.shop.id
  cidr_block = "10.7.1.0/24"
}

resource "aws_internet_gateway" "shop" {
  vpc_id = aws_vpc.shop.id
}

resource "aws_route_table" "front" {
  vpc_id = aws_vpc.shop.id
}

resource "aws_route" "out" {
  route_table_id         = aws_route_table.front.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.shop.id
}

resource "aws_network_acl" "front" {
  vpc_id = aws_vpc.shop.id
}

resource "aws_network_acl_rule" "https" {
  network_acl_id = aws_network_acl.front.id
  rule_number    = 100
  protocol       = "tcp"
  rule_action    = "allow"
  cidr_block     = "10.7.0.0/16"
  from_port      = 443
  to_port        = 443
}

resource "aws_security_group" "front" {
  name   = "front"
  vpc_id = aws_vpc.shop.id

  ingress {
    from_port   = 8443
    to_port     = 8443
    protocol    = "tcp"
    cidr_blocks = ["10.7.0.0/16", "10.8.0.0/16"]
  }
}

resource "aws_security_group" "back" {
  name   = "back"
  vpc_id = aws_vpc.shop.id
}

resource "aws_vpc_security_group_ingress_rule" "cache" {
  security_group_id = aws_security_group.back.id
  cidr_ipv4         = "10.7.1.0/24"
  from_port         = 6379
  to_port           = 6379
  ip_protocol       = "tcp"
}

# The emulator drops the tags of a rule that allows all egress.
resource "aws_vpc_security_group_egress_rule" "all" {
  provider          = aws.untagged
  security_group_id = aws_security_group.back.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "-1"
}

resource "aws_security_group_rule" "peers" {
  type              = "ingress"
  security_group_id = aws_security_group.back.id
  cidr_blocks       = ["10.1.0.0/16", "10.2.0.0/16"]
  from_port         = 7000
  to_port           = 7001
  protocol          = "6"
}

resource "aws_s3_bucket" "media" {
  bucket = "${var.name}-media"
}

resource "aws_s3_bucket_versioning" "media" {
  bucket = aws_s3_bucket.media.id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_public_access_block" "media" {
  bucket              = aws_s3_bucket.media.id
  block_public_acls   = true
  block_public_policy = true
}

resource "aws_s3_bucket_cors_configuration" "media" {
  bucket = aws_s3_bucket.media.id

  cors_rule {
    allowed_methods = ["GET"]
    allowed_origins = ["https://example.com"]
  }
}

resource "aws_s3_bucket" "scratch" {
  bucket = "${var.name}-scratch"
}

resource "aws_iam_role" "shop" {
  name               = var.name
  assume_role_policy = local.trust
}

resource "aws_iam_policy" "media" {
  name   = "${var.name}-media"
  policy = local.read
}

resource "aws_iam_role_policy_attachment" "media" {
  role       = aws_iam_role.shop.name
  policy_arn = aws_iam_policy.media.arn
}

resource "aws_iam_role_policy" "read" {
  name   = "read"
  role   = aws_iam_role.shop.id
  policy = local.read
}

resource "aws_sns_topic" "orders" {
  name = "${var.name}-orders"
}

resource "aws_sns_topic_policy" "orders" {
  arn = aws_sns_topic.orders.arn
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sns:Publish", Principal = { AWS = aws_iam_role.shop.arn }, Resource = aws_sns_topic.orders.arn }]
  })
}

resource "aws_dynamodb_table" "carts" {
  name           = "${var.name}-carts"
  hash_key       = "id"
  read_capacity  = 1
  write_capacity = 1

  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_cloudwatch_log_group" "ireland" {
  provider          = aws.ireland
  name              = "/${var.name}/ireland"
  retention_in_days = 7
}

resource "aws_ssm_parameter" "switch" {
  for_each = toset(["a", "it's b"])
  name     = "/${var.name}/switch/${substr(each.key, 0, 1)}"
  type     = "String"
  value    = "on"
}

resource "aws_ssm_parameter" "password" {
  name  = "/${var.name}/password"
  type  = "SecureString"
  value = "canary-stored-password"
}

resource "terraform_data" "note" {}

data "aws_caller_identity" "current" {}

output "ids" {
  value = {
    vpc     = aws_vpc.shop.id
    gateway = aws_internet_gateway.shop.id
    routes  = aws_route_table.front.id
    acl     = aws_network_acl.front.id
    front   = aws_security_group.front.id
    back    = aws_security_group.back.id
    topic   = aws_sns_topic.orders.arn
  }
}
