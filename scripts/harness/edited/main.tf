# A small estate with one of each thing that can bear on a plan.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  default_tags {
    tags = { estate = "edited" }
  }
}

variable "days" { default = 7 }
variable "word" {}
variable "names" { default = ["a", "b"] }

variable "guarded" {
  default = 1
  validation {
    condition     = var.guarded < 5
    error_message = "Too many."
  }
}

locals {
  greeting = "hello ${var.word}"
  spare    = "unused"
  second   = var.names[1]
}

data "aws_ssm_parameter" "outside" { name = "/edited/outside" }

data "aws_ssm_parameter" "guard" {
  name = "/edited/guard"
  lifecycle {
    postcondition {
      condition     = nonsensitive(self.value) == "open"
      error_message = "Closed."
    }
  }
}

check "days" {
  assert {
    condition     = var.guarded < 3
    error_message = "Nearly too many."
  }
}

resource "aws_cloudwatch_log_group" "each" {
  count             = 3
  name              = "/edited/${count.index}"
  retention_in_days = var.days
}

resource "terraform_data" "follower" { input = aws_cloudwatch_log_group.each[0].arn }
resource "terraform_data" "greeting" { input = local.greeting }
resource "terraform_data" "looked_up" { input = data.aws_ssm_parameter.outside.version }
resource "terraform_data" "rendered" { input = templatefile("note.txt", { n = 1 }) }
resource "terraform_data" "looped" { input = "%{for name in var.names}${name}%{endfor}" }
resource "terraform_data" "lone" { input = "lone" }
resource "terraform_data" "doomed" { input = "doomed" }
resource "terraform_data" "renamed" { input = "renamed" }
resource "terraform_data" "forgotten" { input = "forgotten" }

resource "terraform_data" "triggered" {
  lifecycle {
    replace_triggered_by = [terraform_data.greeting]
  }
}

module "first" {
  source = "./part"
  value  = "first"
}

module "second" {
  source = "./part"
  value  = module.first.result
}

module "apart" {
  source = "./part"
  value  = "apart"
}

module "many" {
  source   = "./part"
  for_each = toset(["a", "b"])
  value    = each.key
}

module "checked" {
  source = "./checked"
  size   = 1
}

output "both" { value = [terraform_data.lone.output, module.apart.result] }
output "all" { value = { for key, one in module.many : key => one.result } }
output "plain" { value = "plain" }
