resource "aws_iam_role" "bare" {
  name               = "platform-bare"
  assume_role_policy = local.trust
}

resource "aws_iam_role" "team" {
  for_each           = local.teams
  name               = "platform-${each.key}"
  description        = "canary-Zq81xK2-role"
  assume_role_policy = local.trust
}

resource "aws_iam_role_policy_attachment" "team" {
  for_each   = { for pair in setproduct(local.teams, local.policies) : join("-", pair) => pair }
  role       = aws_iam_role.team[each.value[0]].name
  policy_arn = "arn:aws:iam::aws:policy/${each.value[1]}"
}

resource "aws_iam_role_policy" "team" {
  for_each = local.staffed
  role     = aws_iam_role.team[each.key].id
  name     = "read"
  policy   = local.read
}

resource "aws_iam_policy" "read" {
  name   = "platform-read"
  policy = local.read
}

resource "aws_iam_user" "team" {
  for_each = local.teams
  name     = "platform-${each.key}"
}

resource "aws_iam_user_policy_attachment" "team" {
  for_each   = local.staffed
  user       = aws_iam_user.team[each.key].name
  policy_arn = aws_iam_policy.read.arn
}

resource "aws_iam_user_policy" "team" {
  for_each = local.staffed
  user     = aws_iam_user.team[each.key].name
  policy   = local.read
}

resource "aws_iam_access_key" "team" {
  for_each = local.staffed
  user     = aws_iam_user.team[each.key].name
}

resource "aws_iam_group" "this" {
  name = "platform"
}

resource "aws_iam_user_group_membership" "api" {
  count  = local.second
  user   = aws_iam_user.team["api"].name
  groups = [aws_iam_group.this.name]
}

resource "aws_iam_group_policy_attachment" "this" {
  count      = local.second
  group      = aws_iam_group.this.name
  policy_arn = aws_iam_policy.read.arn
}

resource "aws_kms_key" "this" {
  description = "canary-Zq81xK2-key"
}
