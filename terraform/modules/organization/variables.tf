variable "name" {
  description = "The prefix of everything that this creates. The role is NAME-reader."
  type        = string
  default     = "tfwarden"
}

variable "units" {
  description = "The ids of the organisational units to cover, or that of the root."
  type        = set(string)

  validation {
    condition     = length(var.units) > 0 && alltrue([for unit in var.units : can(regex("^(r-[a-z0-9]{4,32}|ou-[a-z0-9]{4,32}-[a-z0-9]{8,32})$", unit))])
    error_message = "Give ids like ou-ab12-cd34ef56, or the root's, like r-ab12. The organisation's own id, o-…, will not do."
  }
}

variable "scanner_role_arn" {
  description = "The main module's output of that name."
  type        = string
}

variable "forward_events" {
  description = "For live drift: the main module's event_bus_arn output, and the regions to forward from. IAM, Route 53 and CloudFront report only in us-east-1."
  type        = object({ event_bus_arn = string, regions = set(string) })
  default     = null

  validation {
    condition     = try(length(var.forward_events.regions) > 0, true)
    error_message = "Give at least one region."
  }
}

variable "delegated_administrator" {
  description = "This is applied in a delegated administrator's account for StackSets, and not in the management account."
  type        = bool
  default     = false
}

variable "also_trust" {
  description = "The ARNs of other roles that may assume the reader, such as those that run `tfwarden drift`."
  type        = list(string)
  default     = []
}

variable "also_allow" {
  description = "Actions that read contents, such as ssm:GetParameter, which the reader is otherwise denied."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for action in var.also_allow : can(regex("(?i)^[a-z0-9-]+:(Get|List|Describe|BatchGet|Query|Scan|Search|Decrypt)", action))])
    error_message = "Name only actions that read, such as ssm:GetParameter or kms:Decrypt."
  }
}

variable "decrypt_lambda_variables" {
  description = "Allows kms:Decrypt through Lambda alone, so that variables under a customer managed key are checked."
  type        = bool
  default     = false
}

variable "permissions_boundary_name" {
  description = "The name, after its path if it has one, of a policy in every account that is each role's boundary."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for everything that takes them."
  type        = map(string)
  default     = {}
}
