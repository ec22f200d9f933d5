# One resource of each type that `revert` may change, and parents for each kind of child that it may remove.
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

locals {
  trust = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
  read = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "*" }] })
  own = { for service in ["s3", "sqs", "sns", "ecr", "secretsmanager"] : service => jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "${service}:Get*", Resource = "*", Principal = { AWS = "arn:aws:iam::000000000000:root" } }]
  }) }
}

resource "aws_vpc" "this" {
  cidr_block           = "10.7.0.0/16"
  enable_dns_hostnames = true
}

resource "aws_subnet" "this" {
  count             = 2
  vpc_id            = aws_vpc.this.id
  cidr_block        = "10.7.${count.index}.0/24"
  availability_zone = "us-east-1${["a", "b"][count.index]}"
}

resource "aws_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id
}

resource "aws_route_table" "this" {
  vpc_id = aws_vpc.this.id
}

resource "aws_route" "this" {
  route_table_id         = aws_route_table.this.id
  destination_cidr_block = "192.0.2.0/24"
  gateway_id             = aws_internet_gateway.this.id
}

resource "aws_network_acl" "this" {
  vpc_id = aws_vpc.this.id
}

resource "aws_security_group" "inline" {
  name   = "inline"
  vpc_id = aws_vpc.this.id

  ingress {
    from_port   = 22
    to_port     = 22
    protocol    = "tcp"
    cidr_blocks = ["10.1.0.0/16", "10.3.0.0/16"]
  }

  ingress {
    from_port   = 5432
    to_port     = 5432
    protocol    = "tcp"
    cidr_blocks = ["10.2.0.0/16"]
  }
}

resource "aws_security_group" "this" {
  name   = "this"
  vpc_id = aws_vpc.this.id
}

resource "aws_vpc_security_group_ingress_rule" "this" {
  security_group_id = aws_security_group.this.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "10.0.0.0/8"
}

resource "aws_instance" "this" {
  ami           = "ami-12345678"
  instance_type = "t3.micro"
  subnet_id     = aws_subnet.this[0].id
}

resource "aws_launch_template" "this" {
  name = "this"

  metadata_options {
    http_tokens = "required"
  }
}

resource "aws_lb" "this" {
  name                       = "this"
  subnets                    = aws_subnet.this[*].id
  enable_deletion_protection = true
}

resource "aws_lb_listener" "this" {
  load_balancer_arn = aws_lb.this.arn
  port              = 80
  protocol          = "HTTP"

  default_action {
    type = "fixed-response"

    fixed_response {
      content_type = "text/plain"
      status_code  = "404"
    }
  }
}

resource "aws_iam_policy" "this" {
  name   = "this"
  policy = local.read
}

resource "aws_iam_role" "this" {
  name                 = "this"
  assume_role_policy   = local.trust
  permissions_boundary = aws_iam_policy.this.arn
}

resource "aws_iam_role_policy_attachment" "this" {
  role       = aws_iam_role.this.name
  policy_arn = aws_iam_policy.this.arn
}

resource "aws_iam_role_policy" "this" {
  name   = "read"
  role   = aws_iam_role.this.id
  policy = local.read
}

resource "aws_iam_role" "inline" {
  name                = "inline"
  assume_role_policy  = local.trust
  managed_policy_arns = [aws_iam_policy.this.arn]

  inline_policy {
    name   = "read"
    policy = local.read
  }
}

resource "aws_iam_user" "this" {
  name                 = "this"
  permissions_boundary = aws_iam_policy.this.arn
}

resource "aws_iam_user" "other" {
  name = "other"
}

resource "aws_iam_user_policy" "this" {
  name   = "read"
  user   = aws_iam_user.this.name
  policy = local.read
}

resource "aws_iam_access_key" "this" {
  user   = aws_iam_user.this.name
  status = "Inactive"
}

resource "aws_iam_group" "this" {
  name = "this"
}

resource "aws_iam_group" "other" {
  name = "other"
}

resource "aws_iam_group_policy" "this" {
  name   = "read"
  group  = aws_iam_group.this.name
  policy = local.read
}

resource "aws_iam_group_membership" "this" {
  name  = "members"
  group = aws_iam_group.other.name
  users = [aws_iam_user.this.name]
}

resource "aws_kms_key" "this" {
  enable_key_rotation = true
}

resource "aws_s3_bucket" "this" {
  bucket = "reverts-this"
}

resource "aws_s3_bucket" "other" {
  bucket = "reverts-other"
}

resource "aws_s3_bucket_policy" "this" {
  bucket = aws_s3_bucket.other.id
  policy = local.own.s3
}

resource "aws_s3_bucket_public_access_block" "this" {
  bucket                  = aws_s3_bucket.this.id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_versioning" "this" {
  bucket = aws_s3_bucket.this.id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_server_side_encryption_configuration" "this" {
  bucket = aws_s3_bucket.this.id

  rule {
    apply_server_side_encryption_by_default {
      sse_algorithm     = "aws:kms"
      kms_master_key_id = aws_kms_key.this.arn
    }
  }
}

resource "aws_sqs_queue" "this" {
  name                    = "this"
  sqs_managed_sse_enabled = true
  policy                  = local.own.sqs
}

resource "aws_sqs_queue" "bare" {
  name = "bare"
}

resource "aws_sqs_queue" "other" {
  name = "other"
}

resource "aws_sqs_queue_policy" "this" {
  queue_url = aws_sqs_queue.other.id
  policy    = local.own.sqs
}

resource "aws_sns_topic" "this" {
  name              = "this"
  kms_master_key_id = aws_kms_key.this.arn
}

resource "aws_sns_topic" "other" {
  name = "other"
}

resource "aws_sns_topic_policy" "this" {
  arn    = aws_sns_topic.other.arn
  policy = local.own.sns
}

resource "aws_secretsmanager_secret" "this" {
  name = "this"
}

resource "aws_secretsmanager_secret" "other" {
  name = "other"
}

resource "aws_secretsmanager_secret_policy" "this" {
  secret_arn = aws_secretsmanager_secret.other.arn
  policy     = local.own.secretsmanager
}

resource "aws_ecr_repository" "this" {
  name                 = "this"
  image_tag_mutability = "IMMUTABLE"

  image_scanning_configuration {
    scan_on_push = true
  }
}

resource "aws_ecr_repository" "other" {
  name = "other"
}

resource "aws_ecr_repository_policy" "this" {
  repository = aws_ecr_repository.other.name
  policy     = local.own.ecr
}

resource "aws_efs_file_system" "this" {}

resource "aws_cloudwatch_log_group" "this" {
  name              = "this"
  retention_in_days = 30
}

resource "aws_cloudwatch_metric_alarm" "this" {
  alarm_name          = "this"
  namespace           = "this"
  metric_name         = "errors"
  statistic           = "Sum"
  period              = 60
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = 5
}

resource "aws_cloudwatch_event_rule" "this" {
  name                = "this"
  schedule_expression = "rate(9 days)"
  state               = "ENABLED"
}

resource "aws_cloudtrail" "this" {
  name                       = "this"
  s3_bucket_name             = aws_s3_bucket.other.id
  enable_log_file_validation = true
}

resource "aws_dynamodb_table" "this" {
  name                        = "this"
  hash_key                    = "id"
  billing_mode                = "PAY_PER_REQUEST"
  deletion_protection_enabled = true

  attribute {
    name = "id"
    type = "S"
  }

  point_in_time_recovery {
    enabled = true
  }
}

resource "aws_db_instance" "this" {
  identifier          = "this"
  engine              = "postgres"
  instance_class      = "db.t3.micro"
  allocated_storage   = 20
  username            = "app"
  password            = "canary-database"
  deletion_protection = true
}

resource "aws_rds_cluster" "this" {
  cluster_identifier  = "this"
  engine              = "aurora-postgresql"
  master_username     = "app"
  master_password     = "canary-cluster"
  deletion_protection = true
}

resource "aws_lambda_function" "this" {
  for_each      = toset(["this", "other"])
  function_name = each.key
  role          = aws_iam_role.this.arn
  runtime       = "python3.12"
  handler       = "main.handle"
  filename      = "code.zip"
}

resource "aws_lambda_function_url" "this" {
  function_name      = aws_lambda_function.this["other"].function_name
  authorization_type = "AWS_IAM"
}

resource "aws_route53_zone" "this" {
  name = "reverts.example"
}

resource "aws_route53_record" "this" {
  zone_id = aws_route53_zone.this.zone_id
  name    = "www"
  type    = "A"
  ttl     = 60
  records = ["192.0.2.1"]
}
