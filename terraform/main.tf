# Names, and the configuration that the functions and the CLI share.
# Bucket and table names must never change between releases: that would replace them.

data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  account   = data.aws_caller_identity.current.account_id
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region

  creates_bucket = var.state_bucket.create
  creates_table  = local.creates_bucket && var.state_bucket.lock_table
  state_bucket   = coalesce(var.state_bucket.name, "${var.name}-state-${local.account}")
  lock_table     = local.creates_table ? "${var.name}-locks" : ""
  kms_key_arn    = try(var.state_bucket.kms_key.arn, aws_kms_key.state[0].arn, null)

  own_backend = [for _ in range(local.creates_bucket ? 1 : 0) : {
    bucket       = local.state_bucket
    prefix       = ""
    region       = local.region
    lock_table   = local.lock_table
    kms_key_arns = [local.kms_key_arn]
    include      = []
    exclude      = []
    managed      = true
    events       = true
  }]
  backends = concat(local.own_backend, [for one in var.attach : {
    bucket       = one.bucket
    prefix       = trim(one.prefix, "/")
    region       = coalesce(one.region, local.region)
    lock_table   = one.lock_table
    kms_key_arns = one.kms_key_arns
    include      = one.include
    exclude      = one.exclude
    managed      = false
    events       = lower(one.events) != "sweep"
  }])

  function_names = concat(["state-check", "drift-scan", "lock-reaper", "notify"], [for _ in range(local.revert_count) : "drift-revert"], [for _ in range(local.drill_count) : "drill"])
  role_arn       = "arn:${local.partition}:iam::${local.account}:role/${var.name}"
  providers      = try(var.settings.providers, {})

  config = jsonencode(merge(var.settings, {
    deployment = {
      name           = var.name
      region         = local.region
      table          = aws_dynamodb_table.records.name
      bucket         = aws_s3_bucket.data.bucket
      queue_url      = aws_sqs_queue.work.url
      topic_arn      = aws_sns_topic.alerts.arn
      text_topic_arn = aws_sns_topic.text.arn
      text_format    = lower(var.alerts.text_format)
      reader_role    = "${local.role_arn}-reader"
      roles          = [for role in concat(local.function_names, ["reader"], [for _ in range(local.revert_count) : "reverter"]) : "${local.role_arn}-${role}"]

      revert_queue_url = one(aws_sqs_queue.revert[*].url)
      revert_role      = one([for _ in range(local.revert_count) : "${local.role_arn}-reverter"])

      drill_topic_arn = aws_sns_topic.drill.arn
      feed_accounts   = var.cloudtrail.enabled ? distinct(concat([local.account], var.cloudtrail.accounts)) : []
      schedules       = { for function, schedule in local.schedules : function => schedule.minutes if function != "drill" }
    }
    backends = flatten([[for one in local.backends : {
      url        = "s3://${one.bucket}/${one.prefix}"
      region     = one.region
      lock_table = one.lock_table
      managed    = one.managed
      events     = one.events
      kms_key    = try(one.kms_key_arns[0], null)
      include    = one.include
      exclude    = one.exclude
      }], [for one in var.attach_elsewhere : {
      url         = one.url
      credentials = one.credentials_arn
      include     = one.include
      exclude     = one.exclude
    }]])
    drift = merge(try(var.settings.drift, {}), { interval = "${var.schedule_minutes.scan}m" })
    providers = merge(local.providers, {
      "hashicorp/aws" = merge({ version = "6.46.0" }, try(local.providers["hashicorp/aws"], {}))
    })
  }))
  config_url = "s3://${aws_s3_object.config.bucket}/${aws_s3_object.config.key}"
}

resource "aws_s3_object" "config" {
  bucket       = aws_s3_bucket.data.bucket
  key          = "config.json"
  content      = local.config
  content_type = "application/json"

  # An object takes only ten tags.
  override_provider {
    default_tags {
      tags = {}
    }
  }

  lifecycle {
    precondition {
      condition     = length(local.unknown_settings) == 0
      error_message = "settings has no key ${join(" or ", local.unknown_settings)}. docs/configuration.md lists them."
    }

    precondition {
      condition     = length(local.settings_problems) == 0
      error_message = "In settings, ${join("; ", local.settings_problems)}."
    }

    precondition {
      condition     = length(local.overfull_roles) == 0
      error_message = "The policy of ${join(" and ", local.overfull_roles)} would pass IAM's 10,240 characters. Use drift.role_pattern in place of a role for each account, or name fewer secrets."
    }

    precondition {
      condition     = length(local.backend_groups) <= 21
      error_message = "One deployment can watch ${21 * local.backends_in_a_policy} buckets or prefixes. Attach whole buckets, or deploy the module twice."
    }
  }
}
