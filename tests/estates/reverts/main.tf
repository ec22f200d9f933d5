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
  description       = "the office"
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

  environment {
    variables = { LEVEL = "info", DB_PASSWORD = "canary-variable" }
  }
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

resource "aws_route53_record" "alias" {
  zone_id        = aws_route53_zone.this.zone_id
  name           = "app"
  type           = "A"
  set_identifier = "blue"

  alias {
    name                   = "www.reverts.example"
    zone_id                = aws_route53_zone.this.zone_id
    evaluate_target_health = false
  }

  weighted_routing_policy {
    weight = 10
  }
}

resource "aws_route53_health_check" "this" {
  type              = "HTTP"
  fqdn              = "www.reverts.example"
  port              = 80
  resource_path     = "/health"
  failure_threshold = 3
}

resource "aws_default_security_group" "this" {
  vpc_id = aws_vpc.this.id
}

resource "aws_default_network_acl" "this" {
  default_network_acl_id = aws_vpc.this.default_network_acl_id
}

resource "aws_default_route_table" "this" {
  default_route_table_id = aws_vpc.this.default_route_table_id
}

resource "aws_eip" "this" {}

resource "aws_nat_gateway" "this" {
  subnet_id     = aws_subnet.this[0].id
  allocation_id = aws_eip.this.id
}

resource "aws_lb_target_group" "this" {
  name     = "this"
  port     = 80
  protocol = "HTTP"
  vpc_id   = aws_vpc.this.id

  health_check {
    path = "/health"
  }
}

resource "aws_autoscaling_group" "this" {
  name                      = "this"
  min_size                  = 0
  max_size                  = 2
  desired_capacity          = 0
  availability_zones        = ["us-east-1a"]
  wait_for_capacity_timeout = "0"

  launch_template {
    id = aws_launch_template.this.id
  }
}

resource "aws_ecs_cluster" "this" {
  name = "this"
}

resource "aws_ecs_task_definition" "this" {
  family                = "this"
  container_definitions = jsonencode([{ name = "app", image = "app:1", memory = 64 }])
}

resource "aws_ecs_service" "this" {
  name            = "this"
  cluster         = aws_ecs_cluster.this.id
  task_definition = aws_ecs_task_definition.this.arn
  desired_count   = 0

  network_configuration {
    subnets = [aws_subnet.this[0].id]
  }
}

resource "aws_dynamodb_table" "provisioned" {
  name           = "provisioned"
  hash_key       = "id"
  read_capacity  = 5
  write_capacity = 5

  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "this" {
  for_each = { this = aws_s3_bucket.this.id, gone = aws_s3_bucket.gone.id }
  bucket   = each.value

  rule {
    id     = "logs"
    status = "Enabled"

    filter {
      prefix = "logs/"
    }

    expiration {
      days = 90
    }
  }
}

resource "aws_s3_bucket_cors_configuration" "this" {
  for_each = { this = aws_s3_bucket.this.id, gone = aws_s3_bucket.gone.id }
  bucket   = each.value

  cors_rule {
    allowed_methods = ["GET"]
    allowed_origins = ["https://www.reverts.example"]
  }
}

resource "aws_cloudwatch_dashboard" "this" {
  dashboard_name = "this"
  dashboard_body = jsonencode({ widgets = [{ type = "text", width = 6, height = 3, properties = { markdown = "Hello" } }] })
}

resource "aws_scheduler_schedule" "this" {
  name                = "this"
  schedule_expression = "rate(9 days)"

  flexible_time_window {
    mode = "OFF"
  }

  target {
    arn      = aws_sqs_queue.other.arn
    role_arn = aws_iam_role.this.arn
  }
}

resource "aws_sfn_state_machine" "this" {
  name       = "this"
  role_arn   = aws_iam_role.this.arn
  definition = jsonencode({ StartAt = "Wait", States = { Wait = { Type = "Wait", Seconds = 5, End = true } } })
}

resource "aws_ssm_parameter" "this" {
  name  = "/reverts/mode"
  type  = "String"
  value = "blue"
}

resource "aws_ssm_parameter" "insecure" {
  name           = "/reverts/level"
  type           = "String"
  insecure_value = "info"
}

resource "aws_lambda_event_source_mapping" "this" {
  event_source_arn = aws_sqs_queue.other.arn
  function_name    = aws_lambda_function.this["other"].arn
  batch_size       = 5
}

# Each of the rest is deleted, and created again.

resource "aws_s3_bucket" "gone" {
  bucket = "reverts-gone"
}

resource "aws_s3_bucket_policy" "gone" {
  bucket = aws_s3_bucket.gone.id
  policy = local.own.s3
}

resource "aws_s3_bucket_public_access_block" "gone" {
  bucket            = aws_s3_bucket.gone.id
  block_public_acls = true
}

resource "aws_security_group_rule" "gone" {
  security_group_id = aws_security_group.this.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 8080
  to_port           = 8080
  cidr_blocks       = ["10.0.0.0/8"]
}

resource "aws_route" "gone" {
  route_table_id         = aws_route_table.this.id
  destination_cidr_block = "198.51.100.0/24"
  gateway_id             = aws_internet_gateway.this.id
}

resource "aws_route53_record" "gone" {
  zone_id = aws_route53_zone.this.zone_id
  name    = "gone"
  type    = "A"
  ttl     = 60
  records = ["192.0.2.2"]
}

resource "aws_iam_role" "gone" {
  name               = "gone"
  assume_role_policy = local.trust
}

resource "aws_iam_role_policy" "gone" {
  name   = "read"
  role   = aws_iam_role.gone.id
  policy = local.read
}

resource "aws_iam_role_policy_attachment" "gone" {
  role       = aws_iam_role.gone.name
  policy_arn = aws_iam_policy.this.arn
}

resource "aws_secretsmanager_secret" "gone" {
  name = "gone"
}

resource "aws_secretsmanager_secret_policy" "gone" {
  secret_arn = aws_secretsmanager_secret.gone.arn
  policy     = local.own.secretsmanager
}

resource "aws_ecr_repository" "gone" {
  name = "gone"
}

resource "aws_ecr_repository_policy" "gone" {
  repository = aws_ecr_repository.gone.name
  policy     = local.own.ecr
}

resource "aws_ecr_lifecycle_policy" "gone" {
  repository = aws_ecr_repository.gone.name
  policy = jsonencode({ rules = [{
    rulePriority = 1
    action       = { type = "expire" }
    selection    = { tagStatus = "any", countType = "imageCountMoreThan", countNumber = 9 }
  }] })
}

resource "aws_cloudwatch_event_target" "gone" {
  rule      = aws_cloudwatch_event_rule.this.name
  target_id = "gone"
  arn       = aws_sqs_queue.other.arn
}

resource "aws_lambda_permission" "gone" {
  statement_id  = "gone"
  function_name = aws_lambda_function.this["other"].function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
}
