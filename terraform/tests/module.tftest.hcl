# Plans only, with a mocked provider. The end-to-end tests apply the module to the emulator.

mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111111111111" }
  }

  mock_data "aws_partition" {
    defaults = { partition = "aws-us-gov" }
  }

  mock_data "aws_region" {
    defaults = { region = "us-gov-west-1" }
  }
}

variables {
  name      = "acme"
  functions = { architecture = "arm64", package_s3 = { bucket = "releases", prefix = "v1/" } }
}

run "every_option_in_another_partition" {
  command = plan

  variables {
    permissions_boundary = "arn:aws-us-gov:iam::111111111111:policy/boundary"
    cloudtrail           = { enabled = true, create_trail = true, accounts = ["222222222222"] }
    attach               = [{ bucket = "old", prefix = "/tf/", lock_table = "t", events = "Topic", topic_arn = "arn:aws-us-gov:sns:us-gov-east-1:111111111111:s3" }]
    settings             = { states = [{ match = "a/*", role = "arn:aws-us-gov:iam::222222222222:role/r" }, { match = ["b/*"], locks = { release_after = "1h30m" } }] }
    state_bucket = {
      kms_key           = { arn = "arn:aws-us-gov:kms:us-gov-west-1:111111111111:key/k" }
      access_log_bucket = { name = "logs" }
      replica           = { bucket_arn = "arn:aws-us-gov:s3:::replica", kms_key_arn = "arn:aws-us-gov:kms:us-gov-east-1:111111111111:key/r" }
    }
  }

  assert {
    condition     = [aws_s3_bucket.state[0].bucket, aws_s3_bucket.data.bucket, aws_dynamodb_table.locks[0].name, aws_dynamodb_table.records.name] == ["acme-state-111111111111", "acme-data-111111111111", "acme-locks", "acme-records"]
    error_message = "A changed name would replace a bucket or a table."
  }

  assert {
    condition     = contains(local.objects, "arn:aws-us-gov:s3:::old/tf*") && length(local.reader_roles) == 2 && length(aws_kms_key.state) == 0
    error_message = "ARNs must follow the partition, and only the configured roles and key may be used."
  }

  assert {
    condition     = aws_iam_role.scheduler.permissions_boundary == var.permissions_boundary && aws_iam_role.replication[0].permissions_boundary == var.permissions_boundary
    error_message = "Every role must have the boundary."
  }
}

run "attaching_alone_touches_no_bucket" {
  command = plan

  variables {
    state_bucket = { create = false }
    attach       = [{ bucket = "old" }]
  }

  assert {
    condition     = length(aws_s3_bucket.state) + length(aws_s3_bucket_notification.state) + length(aws_dynamodb_table.locks) == 0
    error_message = "Nothing of a backend should be created."
  }
}

run "mistakes_are_named" {
  command = plan

  variables {
    name             = "Not_A_Name"
    attach           = [{ bucket = "s3://old" }]
    settings         = { states = [{ match = "*", onwer = "sre" }] }
    schedule_minutes = { locks = 60 }
    alerts           = { text_format = "fax" }
    cloudtrail       = { accounts = ["prod"] }
    functions        = { architecture = "sparc" }
  }

  expect_failures = [var.name, var.attach, var.settings, var.schedule_minutes, var.alerts, var.cloudtrail, var.functions]
}

run "a_webhook_url_is_refused" {
  command = plan

  variables {
    settings = { slack = [{ webhook = "https://hooks.example.com/secret" }] }
  }

  expect_failures = [var.settings]
}
