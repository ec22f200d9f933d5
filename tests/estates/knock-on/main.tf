# A new `release` changes a few resources. Each of the others shows one way in which a plan passes that on, or does not.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {}

variable "release" {
  type = number
}

resource "terraform_data" "updated" {
  input = var.release
}

resource "terraform_data" "replaced" {
  triggers_replace = var.release
}

resource "terraform_data" "one_more" {
  count = var.release
}

resource "terraform_data" "one_fewer" {
  count = 3 - var.release
}

resource "terraform_data" "unchanged" {
  depends_on = [terraform_data.updated]
}
