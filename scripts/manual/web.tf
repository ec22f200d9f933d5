terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "log_days" {
  default = 30
}

resource "aws_vpc" "main" {
  cidr_block = "10.9.0.0/16"
  tags       = { Name = "acme" }
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id

  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.9.0.0/16"]
  }
}

resource "aws_cloudwatch_log_group" "web" {
  name              = "/acme/web"
  retention_in_days = var.log_days
}

resource "aws_kms_key" "orders" {
  description = "Encrypts the orders"
}

resource "aws_kms_alias" "orders" {
  name          = "alias/orders"
  target_key_id = aws_kms_key.orders.id
}
