# What a team has before it adopts tfwarden, and what it adds in a second account.

provider "aws" {
  alias      = "production"
  access_key = "222222222222"
  secret_key = "test"
}

resource "aws_iam_policy" "boundary" {
  name = "boundary"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "*", Resource = "*" },
      { Effect = "Deny", Action = ["iam:Create*", "iam:Put*", "iam:Attach*"], Resource = "*" },
    ]
  })
}

resource "aws_kms_key" "own" {}

resource "aws_s3_bucket" "other" {
  for_each = toset(["access-logs", "replica"])
  bucket   = each.key
}

resource "aws_s3_bucket_versioning" "replica" {
  bucket = aws_s3_bucket.other["replica"].bucket

  versioning_configuration {
    status = "Enabled"
  }
}

module "production_reader" {
  source    = "../module/modules/reader-role"
  providers = { aws = aws.production }

  scanner_role_arn = module.tfwarden.scanner_role_arn
}

module "production_events" {
  source    = "../module/modules/forward-events"
  providers = { aws = aws.production }

  event_bus_arn = module.tfwarden.event_bus_arn
}
