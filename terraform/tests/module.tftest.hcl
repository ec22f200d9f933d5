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
    attach               = [{ bucket = "old", prefix = "/tf/", lock_table = "arn:aws-us-gov:dynamodb:us-gov-west-1:222222222222:table/t", events = "Topic", topic_arn = "arn:aws-us-gov:sns:us-gov-east-1:111111111111:s3" }]
    settings             = { states = [{ match = "a/*", role = "arn:aws-us-gov:iam::222222222222:role/r" }, { match = ["b/*"], account = 222222222222, owner = null, locks = { release_after = "1H 30m", warn_after = 0 } }] }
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
    condition     = contains(local.backend_arns[1].objects, "arn:aws-us-gov:s3:::old/tf*") && length(local.reader_roles) == 2 && length(aws_kms_key.state) == 0
    error_message = "ARNs must follow the partition, and only the configured roles and key may be used."
  }

  assert {
    condition     = contains(local.backend_arns[1].tables, var.attach[0].lock_table)
    error_message = "A lock table in another account must keep its ARN."
  }

  assert {
    condition     = aws_iam_role.scheduler.permissions_boundary == var.permissions_boundary && aws_iam_role.replication[0].permissions_boundary == var.permissions_boundary
    error_message = "Every role must have the boundary."
  }
}

run "a_name_is_enough" {
  command = plan

  assert {
    condition     = aws_kms_key.state[0].enable_key_rotation && aws_dynamodb_table.locks[0].point_in_time_recovery[0].enabled
    error_message = "The key must rotate, and the lock table must be recoverable."
  }

  assert {
    condition     = contains(jsondecode(aws_kms_key.state[0].policy).Statement[*].Sid, "KeepKey")
    error_message = "The key must be protected from deletion."
  }

  assert {
    condition     = aws_scheduler_schedule.this["drift-scan"].schedule_expression == "rate(360 minutes)"
    error_message = "Scans must default to every 6 hours."
  }

  assert {
    condition     = [for rule in aws_s3_bucket_lifecycle_configuration.state[0].rule : rule.id] == ["old-versions"]
    error_message = "A second rule would expire the lock files that blame reads."
  }
}

run "nothing_can_revert_unless_asked" {
  command = plan

  assert {
    condition     = !contains(keys(module.function), "drift-revert") && length(module.reverter) + length(aws_sqs_queue.revert) == 0
    error_message = "Without a revert rule there must be no function, role or queue for it."
  }
}

run "the_revert_role_may_do_only_what_its_types_need" {
  command = plan

  module {
    source = "./modules/revert-role"
  }

  variables {
    function_role_arn = "arn:aws-us-gov:iam::111111111111:role/f"
    types             = ["aws_security_*"]
  }

  assert {
    condition     = alltrue([for action in local.actions : can(regex("^ec2:.*SecurityGroup", action))])
    error_message = "A role for security groups must not touch anything else."
  }
}

run "an_exempt_role_needs_cloudtrail" {
  command = plan

  variables {
    settings = { revert = [{ state = "*", exempt_roles = ["on-call"] }] }
  }

  expect_failures = [aws_sqs_queue.revert]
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
    settings         = { states = { match = "*" } }
    schedule_minutes = { locks = 60 }
    alerts           = { text_format = "fax" }
    cloudtrail       = { accounts = ["prod"] }
    functions        = { architecture = "sparc" }
    state_bucket     = { keep_versions = 101 }
    attach_elsewhere = [{ url = "s3://old" }]

    reader_also_allow    = ["s3:*"]
    permissions_boundary = "boundary"
  }

  expect_failures = [
    var.name, var.settings, var.schedule_minutes, var.alerts, var.cloudtrail, var.functions, var.state_bucket, var.attach_elsewhere,
    var.reader_also_allow, var.permissions_boundary,
  ]
}

run "a_bucket_goes_by_its_name" {
  command = plan

  variables {
    attach = [{ bucket = "s3://old" }]
  }

  expect_failures = [var.attach]
}

run "eventbridge_does_not_cross_regions" {
  command = plan

  variables {
    attach = [{ bucket = "old", region = "us-gov-east-1", events = "eventbridge" }]
  }

  expect_failures = [aws_cloudwatch_event_rule.attached]
}

run "a_misspelt_setting_is_named" {
  command = plan

  variables {
    settings = { states = [{ match = "*", onwer = "sre", locks = { warn = "1h" }, aliases = { eu = { rol = "r" } } }] }
  }

  expect_failures = [aws_s3_object.config]

  assert {
    condition     = toset(local.unknown_settings) == toset(["states.onwer", "states.locks.warn", "states.aliases.rol"])
    error_message = "Each misspelt key must be named."
  }
}

run "a_setting_that_would_stop_the_functions_is_named" {
  command = plan

  variables {
    settings = {
      states    = [{ match = "*", channel = "db", provider_version = "~> 6.0", locks = { warn_after = 90 } }, { owner = "sre" }]
      ignore    = [{ reason = "everything" }]
      locks     = { notice = "never", release_after = "1mo" }
      drift     = { shard_size = 0, unmanaged = "yes" }
      providers = { "hashicorp/aws" = { version = 6.46 } }
    }
  }

  expect_failures = [aws_s3_object.config]

  assert {
    condition = toset(local.settings_problems) == toset([
      "no route has the channel db",
      "each item of states needs match",
      "each item of ignore needs something to select by",
      "states.provider_version must be an exact version like 6.46.0",
      "providers.version must be an exact version like 6.46.0",
      "states.locks.warn_after must be a time like 90m or 1h30m, or never",
      "locks.release_after must be a time like 90m or 1h30m, or never",
      "locks.notice must be a time like 90m or 1h30m",
      "drift.shard_size must be a whole number from 1",
      "drift.unmanaged must be true or false",
    ])
    error_message = "Each problem must be named."
  }
}

run "a_webhook_url_is_refused" {
  command = plan

  variables {
    settings = { slack = [{ webhook = "https://hooks.example.com/secret" }] }
  }

  expect_failures = [var.settings]
}
