# Who may do what: each function, and the policies that the module offers for people.

locals {
  buckets      = distinct([for one in local.backends : "arn:${local.partition}:s3:::${one.bucket}"])
  objects      = [for one in local.backends : "arn:${local.partition}:s3:::${one.bucket}/${one.prefix}*"]
  lock_files   = [for objects in local.objects : "${objects}.tflock"]
  state_keys   = flatten(local.backends[*].kms_key_arns)
  data_objects = "${aws_s3_bucket.data.arn}/"
  lock_tables = distinct([
    for one in local.backends :
    startswith(one.lock_table, "arn:") ? one.lock_table : "arn:${local.partition}:dynamodb:${one.region}:${local.account}:table/${one.lock_table}"
    if one.lock_table != ""
  ])
  reader_roles = distinct(compact(flatten([
    "${local.role_arn}-reader",
    [for one in concat(local.state_rules, local.given_objects["states.aliases"]) : try(one.role, "")],
  ])))
  webhooks         = compact([for route in local.given_objects.slack : try(route.webhook, "")])
  provider_secrets = flatten([for provider in values(local.providers) : [for ref in values(try(provider.secrets, {})) : ref if startswith(ref, "arn:")]])

  # The partitions of our table that each holder may write. Reads of it are not limited.
  alerting = ["finding", "outbox", "mute", "ack", "pulse", "outage"]
  partitions = {
    state-check  = concat(local.alerting, ["key", "cursor", "attached"])
    drift-scan   = concat(local.alerting, ["key", "run", "done", "count", "scan", "since", "quota", "change", "unmatched", "named", "alive", "seen"])
    lock-reaper  = concat(local.alerting, ["lock"])
    drift-revert = concat(local.alerting, ["revert", "reverted"])
    notify       = ["delivery"]
    operator     = ["ack", "mute"]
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
  read_states = [
    { Action = ["s3:ListBucket", "s3:ListBucketVersions"], Resource = local.buckets },
    { Action = ["s3:GetObject", "s3:GetObjectVersion"], Resource = local.objects },
    { Action = ["kms:Decrypt"], Resource = local.state_keys },
    { Action = ["dynamodb:GetItem"], Resource = local.lock_tables },
  ]
  write_states = [
    { Action = ["s3:PutObject"], Resource = local.objects },
    { Action = ["s3:DeleteObject"], Resource = local.lock_files },
    { Action = ["kms:GenerateDataKey"], Resource = local.state_keys },
    { Action = ["dynamodb:DescribeTable", "dynamodb:PutItem", "dynamodb:DeleteItem"], Resource = local.lock_tables },
  ]
  publish    = { Action = ["sns:Publish"], Resource = [aws_sns_topic.alerts.arn, aws_sns_topic.text.arn] }
  queue_work = { Action = ["sqs:SendMessage"], Resource = [aws_sqs_queue.work.arn] }

  cli_reader = concat(local.read_own, local.read_states, [
    { Action = ["s3:GetObject"], Resource = [for folder in ["vouchers", "code", "index"] : "${local.data_objects}${folder}/*"] },
    { Action = ["s3:GetBucketVersioning", "s3:GetEncryptionConfiguration", "s3:GetBucketPublicAccessBlock", "s3:GetBucketPolicy"], Resource = local.buckets },
    { Action = ["dynamodb:Scan"], Resource = local.lock_tables },
  ])

  grants = {
    state-check = concat(local.read_own, local.read_states, local.read_secrets.backends, [
      local.write_records.state-check,
      local.publish,
      local.queue_work,
      { Action = ["s3:GetObject"], Resource = ["${local.data_objects}index/estate.json"] },
    ])
    drift-scan = concat(local.read_own, local.read_states, local.read_secrets.backends, local.read_secrets.providers, [
      local.write_records.drift-scan,
      local.publish,
      local.queue_work,
      { Action = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], Resource = concat([aws_sqs_queue.work.arn], aws_sqs_queue.trail[*].arn) },
      { Action = ["s3:GetObject", "s3:PutObject"], Resource = [for folder in ["index", "vouchers", "providers"] : "${local.data_objects}${folder}/*"] },
      { Action = ["s3:GetObject"], Resource = ["${local.data_objects}code/*"] },
      { Action = ["sqs:SendMessage"], Resource = aws_sqs_queue.revert[*].arn },
      { Action = ["sts:AssumeRole"], Resource = local.reader_roles },
    ])
    drift-revert = concat(local.read_own, local.read_states, local.read_secrets.backends, local.read_secrets.providers, [
      local.write_records.drift-revert,
      local.publish,
      local.queue_work,
      { Action = ["sqs:SendMessage", "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], Resource = aws_sqs_queue.revert[*].arn },
      { Action = ["s3:GetObject"], Resource = ["${local.data_objects}providers/*", "${local.data_objects}code/*"] },
      { Action = ["sts:AssumeRole"], Resource = local.revert_roles },
    ])
    # It can read lock files, and no state.
    lock-reaper = concat(local.read_own, local.read_secrets.backends, [
      local.write_records.lock-reaper,
      local.publish,
      local.queue_work,
      { Action = ["s3:ListBucket"], Resource = local.buckets },
      { Action = ["s3:GetObject", "s3:DeleteObject"], Resource = local.lock_files },
      { Action = ["kms:Decrypt"], Resource = local.state_keys },
      { Action = ["dynamodb:Scan", "dynamodb:GetItem", "dynamodb:DeleteItem"], Resource = local.lock_tables },
    ])
    notify = concat(local.read_own, local.read_secrets.notify, [local.write_records.notify])

    # Deleting a workspace deletes its state. Nobody is given the right to destroy a version.
    state_user   = concat(local.read_states, local.write_states, [{ Action = ["s3:DeleteObject"], Resource = local.objects }])
    cli_reader   = local.cli_reader
    cli_operator = concat(local.cli_reader, local.write_states, [local.write_records.operator, local.queue_work])
    # Recorded code can hide drift, so no other policy may write it.
    recorder = concat(local.read_own, local.read_states, [local.queue_work, { Action = ["s3:PutObject"], Resource = ["${local.data_objects}code/*"] }])
  }

  statements = { for holder, grants in local.grants : holder => jsonencode([
    for grant in grants : merge(grant, { Effect = "Allow" }) if length(grant.Resource) > 0
  ]) }
}
