variable "input" {
  type = number
}

resource "terraform_data" "source" {
  input = var.input
}

data "aws_iam_policy_document" "this" {
  policy_id = terraform_data.source.id
}

resource "terraform_data" "reads" {
  input = data.aws_iam_policy_document.this.json
}
