variable "name" {
  description = "The name of the function and of its role."
  type        = string
}

variable "package" {
  description = "The zip: a file, or a bucket and a key."
  type        = object({ file = string, bucket = string, key = string })
}

variable "architecture" {
  description = "x86_64 or arm64."
  type        = string
}

variable "size" {
  description = "Memory and disk in MB, and the timeout in seconds."
  type        = object({ memory = number, disk = number, timeout = number })
}

variable "environment" {
  description = "Environment variables."
  type        = map(string)
}

variable "statements" {
  description = "What the role may do, as a JSON list of policy statements."
  type        = string
}

variable "more_statements" {
  description = "Further lists of that kind, each of which becomes a managed policy."
  type        = list(string)
}

variable "dead_letter_arn" {
  description = "The queue for events that fail every retry."
  type        = string
}

variable "log_retention_days" {
  description = "How long the log is kept."
  type        = number
}

variable "permissions_boundary" {
  description = "The ARN of a boundary for the role."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for everything that takes them."
  type        = map(string)
  default     = {}
}
