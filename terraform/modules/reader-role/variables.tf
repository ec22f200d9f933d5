variable "name" {
  description = "The role's name."
  type        = string
  default     = "tfwarden-reader"
}

variable "scanner_role_arn" {
  description = "The main module's output of that name."
  type        = string
}

variable "also_trust" {
  description = "Other principals that may assume it, such as the roles that run `tfwarden drift`."
  type        = list(string)
  default     = []
}

variable "also_allow" {
  description = "Actions that read contents, such as ssm:GetParameter, which the role is otherwise denied."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for action in var.also_allow : can(regex("(?i)^[a-z0-9-]+:(Get|List|Describe|BatchGet|Query|Scan|Search|Decrypt)", action))])
    error_message = "Name only actions that read, such as ssm:GetParameter or kms:Decrypt."
  }
}

variable "readable_objects" {
  description = "The ARNs of S3 objects that it may read all the same, so that their aws_s3_object resources are checked."
  type        = list(string)
  default     = []
}

variable "decrypt_lambda_variables" {
  description = "Allows kms:Decrypt through Lambda alone, so that variables under a customer managed key are checked."
  type        = bool
  default     = false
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
