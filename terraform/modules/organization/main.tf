# Puts the reader role and the event forwarder in every account of some organisational units, later ones included.

data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  call_as = var.delegated_administrator ? "DELEGATED_ADMIN" : "SELF"
  stack_sets = merge(
    # A role is global, so it is made in one region.
    { reader = { template = jsonencode(local.reader_template), regions = toset([data.aws_region.current.region]) } },
    { for _ in range(var.forward_events == null ? 0 : 1) : "forwarder" => { template = jsonencode(local.forwarder_template), regions = var.forward_events.regions } },
  )
}

resource "aws_cloudformation_stack_set" "this" {
  for_each         = local.stack_sets
  name             = "${var.name}-${each.key}"
  template_body    = each.value.template
  permission_model = "SERVICE_MANAGED"
  call_as          = local.call_as
  capabilities     = ["CAPABILITY_NAMED_IAM"]
  tags             = var.tags

  auto_deployment {
    enabled                          = true
    retain_stacks_on_account_removal = false
  }

  managed_execution {
    active = true
  }

  # The defaults take one account at a time, and stop at the first that fails.
  operation_preferences {
    max_concurrent_percentage    = 25
    failure_tolerance_percentage = 25
    region_concurrency_type      = "PARALLEL"
  }

  # CloudFormation fills it in.
  lifecycle {
    ignore_changes = [administration_role_arn]
  }
}

resource "aws_cloudformation_stack_instances" "this" {
  for_each       = local.stack_sets
  stack_set_name = aws_cloudformation_stack_set.this[each.key].name
  regions        = each.value.regions
  call_as        = local.call_as

  deployment_targets {
    organizational_unit_ids = var.units
  }

  operation_preferences {
    max_concurrent_percentage    = 25
    failure_tolerance_percentage = 25
    region_concurrency_type      = "PARALLEL"
  }

  # A read gives the units that have accounts, listed or not, and an update would take the stacks out of the others.
  lifecycle {
    ignore_changes       = [deployment_targets]
    replace_triggered_by = [terraform_data.units]
  }
}

resource "terraform_data" "units" {
  input = sort(var.units)
}
