# The backend itself: the bucket, its key and the lock table.

locals {
  bucket_count = local.creates_bucket ? 1 : 0
}

resource "aws_kms_key" "state" {
  count               = local.creates_bucket && var.state_bucket.kms_key == null ? 1 : 0
  description         = "Terraform states in ${local.state_bucket}"
  enable_key_rotation = true
  tags                = var.tags

  # Without its key, every version of every state is lost.
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [{ Sid = "UseIam", Effect = "Allow", Principal = { AWS = "arn:${local.partition}:iam::${local.account}:root" }, Action = "kms:*", Resource = "*" }],
      [for _ in range(var.deletion_protection ? 1 : 0) : {
        Sid = "KeepKey", Effect = "Deny", Principal = { AWS = "*" }, Action = "kms:ScheduleKeyDeletion", Resource = "*"
      }],
    )
  })
}

resource "aws_s3_bucket" "state" {
  count  = local.bucket_count
  bucket = local.state_bucket
  tags   = var.tags

  # A bucket that still holds states can't be destroyed, and so keeps its key.
  depends_on = [aws_kms_key.state]
}

resource "aws_s3_bucket_versioning" "state" {
  count  = local.bucket_count
  bucket = aws_s3_bucket.state[0].id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_server_side_encryption_configuration" "state" {
  count  = local.bucket_count
  bucket = aws_s3_bucket.state[0].id

  rule {
    bucket_key_enabled = true

    apply_server_side_encryption_by_default {
      sse_algorithm     = "aws:kms"
      kms_master_key_id = local.kms_key_arn
    }
  }
}

resource "aws_s3_bucket_public_access_block" "state" {
  count                   = local.bucket_count
  bucket                  = aws_s3_bucket.state[0].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_policy" "state" {
  count  = local.bucket_count
  bucket = aws_s3_bucket_public_access_block.state[0].bucket
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [merge(local.tls_only, { Resource = [aws_s3_bucket.state[0].arn, "${aws_s3_bucket.state[0].arn}/*"] })],
      [for _ in range(var.deletion_protection ? 1 : 0) : {
        Sid = "KeepBucket", Effect = "Deny", Principal = "*", Action = "s3:DeleteBucket", Resource = aws_s3_bucket.state[0].arn
      }],
    )
  })
}

# No version moves to an archive class, where it could not be judged or restored at once.
resource "aws_s3_bucket_lifecycle_configuration" "state" {
  count  = local.bucket_count
  bucket = aws_s3_bucket_versioning.state[0].bucket

  rule {
    id     = "old-versions"
    status = "Enabled"

    filter {}

    noncurrent_version_expiration {
      noncurrent_days           = var.state_bucket.keep_days
      newer_noncurrent_versions = var.state_bucket.keep_versions
    }

    expiration {
      expired_object_delete_marker = true
    }

    abort_incomplete_multipart_upload {
      days_after_initiation = 7
    }
  }
}

resource "aws_s3_bucket_logging" "state" {
  count         = local.creates_bucket && var.state_bucket.access_log_bucket != null ? 1 : 0
  bucket        = aws_s3_bucket.state[0].id
  target_bucket = var.state_bucket.access_log_bucket.name
  target_prefix = "${local.state_bucket}/"
}

resource "aws_dynamodb_table" "locks" {
  count                       = local.creates_table ? 1 : 0
  name                        = local.lock_table
  billing_mode                = "PAY_PER_REQUEST"
  hash_key                    = "LockID"
  deletion_protection_enabled = var.deletion_protection
  tags                        = var.tags

  attribute {
    name = "LockID"
    type = "S"
  }

  point_in_time_recovery {
    enabled = true
  }
}
