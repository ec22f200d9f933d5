# drift-revert's queue, and the role that it changes things with. None of this exists without a revert rule.

locals {
  revert_count = min(1, length(local.given_objects.revert))
  revert_roles = distinct([for rule in local.given_objects.revert : coalesce(try(rule.role, null), "${local.role_arn}-reverter")])
}

module "reverter" {
  source = "./modules/revert-role"
  count  = local.revert_count

  name                 = "${var.name}-reverter"
  function_role_arn    = module.function["drift-revert"].role_arn
  types                = distinct(flatten([for rule in local.given_objects.revert : try(compact(flatten([coalesce(rule.type)])), ["*"])]))
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
}

resource "aws_sqs_queue" "revert" {
  count                      = local.revert_count
  name                       = "${var.name}-revert"
  visibility_timeout_seconds = ceil(local.sizes.drift-revert.timeout * 1.3)
  sqs_managed_sse_enabled    = true
  redrive_policy             = local.redrive
  tags                       = var.tags

  lifecycle {
    precondition {
      condition     = var.cloudtrail.enabled || alltrue([for rule in local.given_objects.revert : try(rule.exempt_roles, null) == null])
      error_message = "exempt_roles needs cloudtrail.enabled: only CloudTrail says who made a change."
    }
  }
}

resource "aws_lambda_event_source_mapping" "revert" {
  count            = local.revert_count
  event_source_arn = aws_sqs_queue.revert[0].arn
  function_name    = module.function["drift-revert"].arn
  batch_size       = 1

  scaling_config {
    maximum_concurrency = 2
  }
}
