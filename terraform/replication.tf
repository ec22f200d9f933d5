# Optional replication of the state bucket to a versioned bucket that already exists.

locals {
  replica_count = local.creates_bucket && var.state_bucket.replica != null ? 1 : 0
}

resource "aws_iam_role" "replication" {
  count                = local.replica_count
  name                 = "${var.name}-replication"
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "s3.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "replication" {
  count = local.replica_count
  name  = "replicate"
  role  = aws_iam_role.replication[0].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [for grant in [
      { Action = ["s3:GetReplicationConfiguration", "s3:ListBucket"], Resource = aws_s3_bucket.state[0].arn },
      { Action = ["s3:GetObjectVersionForReplication", "s3:GetObjectVersionAcl", "s3:GetObjectVersionTagging"], Resource = "${aws_s3_bucket.state[0].arn}/*" },
      { Action = ["s3:ReplicateObject", "s3:ReplicateDelete", "s3:ReplicateTags"], Resource = "${var.state_bucket.replica.bucket_arn}/*" },
      { Action = ["kms:Decrypt"], Resource = local.kms_key_arn },
      { Action = ["kms:Encrypt", "kms:Decrypt", "kms:GenerateDataKey"], Resource = var.state_bucket.replica.kms_key_arn },
    ] : merge(grant, { Effect = "Allow" })]
  })
}

resource "aws_s3_bucket_replication_configuration" "state" {
  count  = local.replica_count
  bucket = aws_s3_bucket_versioning.state[0].bucket
  role   = aws_iam_role.replication[0].arn

  rule {
    id     = "all"
    status = "Enabled"

    filter {}

    # Without this, every lock file would stay in the replica as a held lock.
    delete_marker_replication {
      status = "Enabled"
    }

    source_selection_criteria {
      sse_kms_encrypted_objects {
        status = "Enabled"
      }
    }

    destination {
      bucket = var.state_bucket.replica.bucket_arn

      encryption_configuration {
        replica_kms_key_id = var.state_bucket.replica.kms_key_arn
      }
    }
  }
}
