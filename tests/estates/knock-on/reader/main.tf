data "aws_region" "this" {}

resource "terraform_data" "reads" {
  triggers_replace = data.aws_region.this.description
}
