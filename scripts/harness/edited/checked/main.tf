variable "size" { default = 1 }

output "size" {
  value = var.size
  precondition {
    condition     = var.size < 5
    error_message = "Too large."
  }
}
