# A role for the GitHub Actions job in workflow.yml, which runs `tfwarden drift` every night.

module "tfwarden" {
  source = "../.."

  name = "acme"
}

data "aws_iam_openid_connect_provider" "github" {
  url = "https://token.actions.githubusercontent.com"
}

resource "aws_iam_role" "nightly" {
  name = "acme-nightly"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = data.aws_iam_openid_connect_provider.github.arn }
      Condition = { StringEquals = {
        "token.actions.githubusercontent.com:aud" = "sts.amazonaws.com"
        "token.actions.githubusercontent.com:sub" = "repo:acme/infrastructure:ref:refs/heads/main"
      } }
    }]
  })
}

resource "aws_iam_role_policy" "nightly" {
  name   = "tfwarden"
  role   = aws_iam_role.nightly.id
  policy = module.tfwarden.policies.cli_reader
}

resource "aws_iam_role_policy_attachment" "nightly" {
  role       = aws_iam_role.nightly.name
  policy_arn = "arn:aws:iam::aws:policy/ReadOnlyAccess"
}
