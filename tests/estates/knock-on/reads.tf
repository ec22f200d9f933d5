locals {
  id = terraform_data.updated.id
}

data "aws_iam_policy_document" "by_reference" {
  policy_id = terraform_data.updated.id
}

data "aws_iam_policy_document" "through_a_local" {
  policy_id = local.id
}

data "aws_iam_policy_document" "with_a_condition" {
  policy_id = local.id

  lifecycle {
    postcondition {
      condition     = self.json != ""
      error_message = "It is empty."
    }
  }
}

data "aws_region" "after_a_create" {
  depends_on = [terraform_data.one_more]
}

data "aws_region" "after_a_destroy" {
  depends_on = [terraform_data.one_fewer]
}

data "aws_region" "after_no_change" {
  depends_on = [terraform_data.unchanged]
}

data "aws_region" "after_a_module" {
  depends_on = [module.pair]
}

resource "terraform_data" "reads" {
  for_each = {
    by_reference     = data.aws_iam_policy_document.by_reference.json
    its_own_argument = data.aws_iam_policy_document.by_reference.policy_id
    through_a_local  = data.aws_iam_policy_document.through_a_local.json
    with_a_condition = data.aws_iam_policy_document.with_a_condition.json
    after_a_create   = data.aws_region.after_a_create.description
    after_a_destroy  = data.aws_region.after_a_destroy.description
    after_no_change  = data.aws_region.after_no_change.description
    after_a_module   = data.aws_region.after_a_module.description
  }
  input = each.value
}

module "pair" {
  source   = "./pair"
  for_each = { changed = var.release, unchanged = 1 }
  input    = each.value
}

module "free" {
  source = "./outer"
}

module "waiting" {
  source     = "./outer"
  depends_on = [terraform_data.unchanged]
}
