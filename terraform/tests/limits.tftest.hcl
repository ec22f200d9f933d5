# AWS's limits, which the emulator does not enforce. Plans only, with a mocked provider.

mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111111111111" }
  }

  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }

  mock_data "aws_region" {
    defaults = { region = "eu-west-1" }
  }
}

variables {
  name      = "acme"
  functions = { package_s3 = { bucket = "releases" } }
}

run "ninety_buckets_with_the_longest_names_fit_managed_policies" {
  command = plan

  variables {
    state_bucket = { create = false }
    attach = [for n in range(90) : {
      bucket       = format("%063d", n)
      lock_table   = format("%040d", n)
      kms_key_arns = [format("arn:aws:kms:eu-west-1:111111111111:key/%036d", n)]
    }]
  }

  assert {
    condition     = max(flatten([for holder in local.backend_statements : [for group in holder.groups : length(jsonencode(group))]])...) <= 6100
    error_message = "Each group of buckets must fit a managed policy."
  }

  assert {
    condition     = length(distinct(flatten([for group in local.backend_statements.drift-scan.groups : group[*].Resource]))) == 4 * 90
    error_message = "No bucket, key or table may be left out."
  }
}

run "a_role_for_each_of_200_accounts_fails_the_plan" {
  command = plan

  variables {
    settings = { states = [for n in range(200) : { match = "${n}/*", role = format("arn:aws:iam::%012d:role/tfwarden-reader", n) }] }
  }

  expect_failures = [aws_s3_object.config]
}

run "a_pattern_and_an_organisation_take_one_statement_each" {
  command = plan

  variables {
    cloudtrail = { enabled = true, organization_id = "o-a1b2c3d4e5", accounts = [for n in range(200) : format("%012d", n)] }
    settings = {
      drift  = { role_pattern = "arn:aws:iam::{account}:role/r" }
      states = [{ match = "a/*", accounts = "{key}" }, { match = "b/*", accounts = ["2*", 333333333333, "4444-4444-4444"] }]
    }
  }

  assert {
    condition     = contains(local.reader_roles, "arn:aws:iam::*:role/r") && length(local.reader_roles) == 2
    error_message = "The scanner may assume the pattern's role and its own reader, and no other."
  }

  assert {
    condition     = length(aws_cloudwatch_event_bus.forwarded) == 0 && length(aws_cloudwatch_event_permission.organization) == 1
    error_message = "The bus must get one statement."
  }
}

run "too_many_accounts_for_the_bus_are_refused" {
  command = plan

  variables {
    cloudtrail = { enabled = true, accounts = [for n in range(201) : format("%012d", n)] }
  }

  expect_failures = [var.cloudtrail]
}

run "a_new_account_may_have_only_512_mb" {
  command = plan

  variables {
    functions        = { package_s3 = { bucket = "releases" }, scanner_memory = 512, state_check_memory = 512 }
    schedule_minutes = { drill = 10080 }
  }

  assert {
    condition     = max([for size in local.sizes : size.memory]...) == 512
    error_message = "No function may ask for more."
  }
}

run "a_topic_in_an_opt_in_region_has_its_own_principal" {
  command = plan

  variables {
    attach = [for region in ["af-south-1", "us-east-1"] : { bucket = region, region = region, events = "topic", topic_arn = "arn:aws:sns:${region}:111111111111:s3" }]
  }

  assert {
    condition     = [for one in aws_lambda_permission.attached_topic : one.principal] == ["sns.af-south-1.amazonaws.com", "sns.amazonaws.com"]
    error_message = "Only the opt-in region calls under its own name."
  }
}

run "a_topic_does_not_reach_into_an_opt_in_region" {
  command = plan

  override_data {
    target = data.aws_region.current
    values = { region = "af-south-1" }
  }

  variables {
    attach = [{ bucket = "old", region = "us-east-1", events = "topic", topic_arn = "arn:aws:sns:us-east-1:111111111111:s3" }]
  }

  expect_failures = [aws_lambda_permission.attached_topic]
}

run "an_organisation_gets_the_role_once_and_the_forwarder_in_each_region" {
  command = plan

  module {
    source = "./modules/organization"
  }

  variables {
    units            = ["ou-ab12-cd34ef56"]
    scanner_role_arn = "arn:aws:iam::111111111111:role/acme-drift-scan"
    forward_events   = { event_bus_arn = "arn:aws:events:eu-west-1:111111111111:event-bus/default", regions = ["eu-west-1", "us-east-1"] }
  }

  assert {
    condition     = [for set in aws_cloudformation_stack_instances.this : length(set.regions)] == [2, 1]
    error_message = "A role is global, so a second region would fail to make it."
  }

  assert {
    condition     = alltrue([for set in aws_cloudformation_stack_set.this : set.auto_deployment[0].enabled && length(set.template_body) <= 51200])
    error_message = "Later accounts must be covered, and a template must be small enough to send inline."
  }
}
