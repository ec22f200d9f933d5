# What each function and each kind of user may do, apart from what backend_grants.tf says.

locals {
  data_objects = "${aws_s3_bucket.data.arn}/"
  role_pattern = compact([try(replace(var.settings.drift.role_pattern, "{account}", "*"), "")])
  reader_roles = distinct(compact(flatten([
    "${local.role_arn}-reader",
    local.role_pattern,
    [for one in concat(local.state_rules, local.given_objects["states.aliases"]) : try(one.role, "")],
  ])))
  webhooks = distinct(compact(flatten([
    for section, keys in local.route_secrets : [for route in local.given_objects[section] : [for key in keys : try(route[key], "")]]
  ])))
  provider_secrets = flatten([for provider in values(local.providers) : [for ref in values(try(provider.secrets, {})) : ref if startswith(ref, "arn:")]])

  # The partitions of our table that each holder may write. Reads of it are not limited.
  alerting = ["finding", "outbox", "mute", "ack", "pulse", "outage", "text", "log"]
  partitions = {
    state-check  = concat(local.alerting, ["key", "cursor", "attached"])
    drift-scan   = concat(local.alerting, ["key", "run", "done", "count", "scan", "since", "listing", "quota", "change", "addition", "maker", "unmatched", "named", "alive", "seen"])
    lock-reaper  = concat(local.alerting, ["lock"])
    drift-revert = concat(local.alerting, ["revert", "reverted"])
    notify       = ["delivery", "unsent", "sending", "refused", "page", "receipt", "pulse"]
    drill        = ["drill"]
    operator     = ["ack", "mute", "drill", "revert", "log"]
  }
  write_records = { for holder, partitions in local.partitions : holder => {
    Action    = ["dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem"]
    Resource  = [aws_dynamodb_table.records.arn]
    Condition = { "ForAllValues:StringEquals" = { "dynamodb:LeadingKeys" = partitions } }
  } }
  read_secrets = { for holder, arns in { notify = local.webhooks, providers = local.provider_secrets, backends = compact(var.attach_elsewhere[*].credentials_arn) } : holder => [
    { Action = ["ssm:GetParameter", "secretsmanager:GetSecretValue"], Resource = arns },
    {
      Action    = ["kms:Decrypt"]
      Resource  = [for _ in range(min(1, length(arns))) : "*"]
      Condition = { StringLike = { "kms:ViaService" = ["ssm.*", "secretsmanager.*"] } }
    },
  ] }

  read_own = [
    { Action = ["s3:GetObject"], Resource = ["${local.data_objects}config.json"] },
    { Action = ["s3:ListBucket"], Resource = [aws_s3_bucket.data.arn] },
    { Action = ["dynamodb:GetItem", "dynamodb:Query"], Resource = [aws_dynamodb_table.records.arn] },
  ]
  publish    = { Action = ["sns:Publish"], Resource = [aws_sns_topic.alerts.arn, aws_sns_topic.text.arn] }
  queue_work = { Action = ["sqs:SendMessage"], Resource = [aws_sqs_queue.work.arn] }

  cli_reader = concat(local.read_own, [
    { Action = ["s3:GetObject"], Resource = [for name in ["vouchers/*", "code/*", "index/*", "log/*", "report.html"] : "${local.data_objects}${name}"] },
  ])
  run_drill = [
    local.queue_work,
    {
      Action   = ["lambda:InvokeFunction"]
      Resource = [for name in ["state-check", "lock-reaper", "drift-scan"] : "arn:${local.partition}:lambda:${local.region}:${local.account}:function:${var.name}-${name}"]
    },
    # IAM can't limit this one to a function.
    { Action = ["lambda:ListEventSourceMappings"], Resource = ["*"] },
    { Action = ["scheduler:GetSchedule"], Resource = [for name in keys(local.schedules) : "arn:${local.partition}:scheduler:${local.region}:${local.account}:schedule/*/${name}"] },
    { Action = ["sns:ListSubscriptionsByTopic"], Resource = local.publish.Resource },
  ]

  grants = {
    state-check = concat(local.read_own, local.read_secrets.backends, [
      local.write_records.state-check,
      local.publish,
      local.queue_work,
      { Action = ["s3:GetObject"], Resource = ["${local.data_objects}index/estate.json"] },
    ])
    drift-scan = concat(local.read_own, local.read_secrets.backends, local.read_secrets.providers, [
      local.write_records.drift-scan,
      local.publish,
      local.queue_work,
      { Action = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], Resource = concat([aws_sqs_queue.work.arn], aws_sqs_queue.trail[*].arn) },
      { Action = ["s3:GetObject", "s3:PutObject"], Resource = [for name in ["index/*", "vouchers/*", "providers/*", "log/*", "report.html"] : "${local.data_objects}${name}"] },
      { Action = ["s3:GetObject"], Resource = ["${local.data_objects}code/*"] },
      { Action = ["sqs:SendMessage"], Resource = aws_sqs_queue.revert[*].arn },
      { Action = ["sts:AssumeRole"], Resource = local.reader_roles },
    ])
    drift-revert = concat(local.read_own, local.read_secrets.backends, local.read_secrets.providers, [
      local.write_records.drift-revert,
      local.publish,
      local.queue_work,
      { Action = ["sqs:SendMessage", "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], Resource = aws_sqs_queue.revert[*].arn },
      { Action = ["s3:GetObject"], Resource = [for name in ["providers/*", "code/*", "index/estate.json"] : "${local.data_objects}${name}"] },
      { Action = ["s3:PutObject"], Resource = ["${local.data_objects}undo/*"] },
      { Action = ["sts:AssumeRole"], Resource = local.revert_roles },
    ])
    lock-reaper = concat(local.read_own, local.read_secrets.backends, [
      local.write_records.lock-reaper,
      local.publish,
      local.queue_work,
    ])
    notify = concat(local.read_own, local.read_secrets.notify, [local.write_records.notify])
    drill  = concat(local.read_own, local.run_drill, [local.write_records.drill])

    state_user = []
    cli_reader = local.cli_reader
    cli_operator = concat(local.cli_reader, local.run_drill, [
      local.write_records.operator,
      # A saved revert holds values from the cloud, so no other policy may read it.
      { Action = ["s3:GetObject", "s3:PutObject"], Resource = ["${local.data_objects}undo/*"] },
    ])
    # Recorded code can hide drift, so no other policy may write it.
    recorder = concat(local.read_own, [local.queue_work, { Action = ["s3:PutObject"], Resource = ["${local.data_objects}code/*"] }])
  }

  own_statements = { for holder, grants in local.grants : holder => [
    for grant in grants : merge(grant, { Effect = "Allow" }) if length(grant.Resource) > 0
  ] }

  # Until the first apply, only the lists that users give are known. The rest of a policy takes at least 1,000 characters.
  overfull_roles = [
    for function, arns in { drift-scan = [local.reader_roles, local.provider_secrets], notify = local.webhooks } : function
    if length(jsonencode(arns)) > 10240 - 1000
  ]
}
