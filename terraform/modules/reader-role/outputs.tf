output "arn" {
  description = "The value for a state rule's role."
  value       = aws_iam_role.this.arn
}
