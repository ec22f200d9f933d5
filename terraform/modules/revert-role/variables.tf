variable "name" {
  description = "The role's name."
  type        = string
  default     = "tfwarden-reverter"
}

variable "function_role_arn" {
  description = "The main module's output revert_function_role_arn."
  type        = string
}

variable "types" {
  description = "Patterns for the resource types whose critical changes it may undo."
  type        = list(string)
  default     = ["*"]
}

variable "permissions_boundary" {
  description = "The ARN of a boundary for the role."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the role."
  type        = map(string)
  default     = {}
}
