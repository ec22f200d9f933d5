output "role_arn" {
  description = "The value for a revert rule's role."
  value       = aws_iam_role.this.arn
}
