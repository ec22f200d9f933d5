variable "name" {
  description = "The prefix of everything that this creates."
  type        = string
  default     = "tfwarden"
}

variable "event_bus_arn" {
  description = "The main module's output of that name."
  type        = string
  default     = null
}

variable "queue" {
  description = "Only the main module sets this, in place of a bus."
  type        = object({ arn = string })
  default     = null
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
