# What each function and each kind of user may do to the watched buckets, their keys and their lock tables.

locals {
  backend_rights = {
    read_states = {
      buckets = ["s3:ListBucket", "s3:ListBucketVersions"]
      objects = ["s3:GetObject", "s3:GetObjectVersion"]
      keys    = ["kms:Decrypt"]
      tables  = ["dynamodb:GetItem"]
    }
    write_states = {
      objects    = ["s3:PutObject"]
      lock_files = ["s3:DeleteObject"]
      keys       = ["kms:GenerateDataKey"]
      tables     = ["dynamodb:DescribeTable", "dynamodb:PutItem", "dynamodb:DeleteItem"]
    }
    # Deleting a workspace deletes its state. Nobody is given the right to destroy a version of one.
    delete_states = { objects = ["s3:DeleteObject"] }
    # It can read lock files, and no state.
    release_locks = {
      buckets    = ["s3:ListBucket"]
      lock_files = ["s3:GetObject", "s3:DeleteObject"]
      keys       = ["kms:Decrypt"]
      tables     = ["dynamodb:Scan", "dynamodb:GetItem", "dynamodb:DeleteItem"]
    }
    see_all_locks = { tables = ["dynamodb:Scan"] }
    inspect = {
      buckets = ["s3:GetBucketVersioning", "s3:GetEncryptionConfiguration", "s3:GetBucketPublicAccessBlock", "s3:GetBucketPolicy"]
      tables  = ["dynamodb:Scan"]
    }
    drill = {
      buckets       = ["s3:ListBucket", "s3:ListBucketVersions"]
      drill_objects = ["s3:PutObject", "s3:DeleteObject", "s3:DeleteObjectVersion"]
      keys          = ["kms:GenerateDataKey"]
    }
  }
  rights_of = {
    state-check  = ["read_states"]
    drift-scan   = ["read_states"]
    drift-revert = ["read_states", "see_all_locks"]
    lock-reaper  = ["release_locks"]
    notify       = []
    drill        = ["drill"]
    state_user   = ["read_states", "write_states", "delete_states"]
    cli_reader   = ["read_states", "inspect"]
    cli_operator = ["read_states", "inspect", "write_states", "drill"]
    recorder     = ["read_states"]
  }

  backend_arns = [for one in local.backends : {
    buckets       = ["arn:${local.partition}:s3:::${one.bucket}"]
    objects       = ["arn:${local.partition}:s3:::${one.bucket}/${one.prefix}*"]
    lock_files    = ["arn:${local.partition}:s3:::${one.bucket}/${one.prefix}*.tflock"]
    drill_objects = ["arn:${local.partition}:s3:::${one.bucket}/${trimprefix("${one.prefix}/", "/")}tfwarden-drill/*"]
    keys          = one.kms_key_arns
    tables = [
      for table in compact([one.lock_table]) :
      startswith(table, "arn:") ? table : "arn:${local.partition}:dynamodb:${one.region}:${local.account}:table/${table}"
    ]
  }]

  # With the longest names, this many fill a managed policy's 6,144 characters. They are counted and not measured,
  # since the number of policies must be known before any ARN is.
  backends_in_a_policy = 9
  backend_groups       = chunklist(range(length(local.backends)), local.backends_in_a_policy)

  # The last is of all backends together.
  statements_by_group = { for holder, rights in local.rights_of : holder => [
    for members in concat(local.backend_groups, [range(length(local.backends))]) : [
      for statement in [for kind in distinct(flatten([for right in rights : keys(local.backend_rights[right])])) : {
        Effect   = "Allow"
        Action   = distinct(flatten([for right in rights : lookup(local.backend_rights[right], kind, [])]))
        Resource = distinct(flatten([for index in members : local.backend_arns[index][kind]]))
      }] : statement if length(statement.Resource) > 0
    ]
  ] }
  backend_statements = { for holder, lists in local.statements_by_group : holder => {
    groups = [for index in range(length(local.rights_of[holder]) == 0 ? 0 : length(local.backend_groups)) : lists[index]]
    all    = lists[length(local.backend_groups)]
  } }
}
