variable "name" {
  description = "The prefix of everything that the module creates."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,26}[a-z0-9]$", var.name))
    error_message = "Use 2 to 28 lower-case letters, digits and hyphens, starting with a letter."
  }
}

variable "state_bucket" {
  description = "The state bucket. Set create to false to only attach to existing ones."
  type = object({
    create            = optional(bool, true)
    name              = optional(string)
    lock_table        = optional(bool, true)
    kms_key           = optional(object({ arn = string }))
    keep_versions     = optional(number, 100)
    keep_days         = optional(number, 90)
    access_log_bucket = optional(object({ name = string }))
    replica           = optional(object({ bucket_arn = string, kms_key_arn = string }))
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.state_bucket.keep_versions >= 1 && var.state_bucket.keep_versions <= 100 && var.state_bucket.keep_days >= 1
    error_message = "Set keep_versions from 1 to 100, and keep_days to at least 1."
  }
}

variable "attach" {
  description = "Existing buckets to watch. Their notification settings are never changed. A lock table in another account goes by its ARN."
  type = list(object({
    bucket       = string
    prefix       = optional(string, "")
    region       = optional(string)
    lock_table   = optional(string, "")
    kms_key_arns = optional(list(string), [])
    events       = optional(string, "sweep")
    topic_arn    = optional(string)
    include      = optional(list(string), [])
    exclude      = optional(list(string), [])
  }))
  default  = []
  nullable = false

  validation {
    condition     = alltrue([for one in var.attach : can(regex("^[a-z0-9][a-z0-9.-]+$", one.bucket))])
    error_message = "Give each bucket by its name alone, without s3:// or a prefix."
  }

  validation {
    condition     = alltrue([for one in var.attach : contains(["sweep", "eventbridge", "topic"], lower(one.events))])
    error_message = "Set events to sweep, eventbridge or topic."
  }

  validation {
    condition     = alltrue([for one in var.attach : (lower(one.events) == "topic") == (one.topic_arn != null)])
    error_message = "Give topic_arn when events is topic, and only then."
  }

  validation {
    condition     = var.state_bucket.create || length(var.attach) + length(var.attach_elsewhere) > 0
    error_message = "Attach at least one bucket, or let the module create one."
  }
}

variable "attach_elsewhere" {
  description = "Azure containers and GCS buckets to sweep. The secret holds a connection string or a service account key."
  type = list(object({
    url             = string
    credentials_arn = optional(string)
    include         = optional(list(string), [])
    exclude         = optional(list(string), [])
  }))
  default  = []
  nullable = false

  validation {
    condition     = alltrue([for one in var.attach_elsewhere : can(regex("(?i)^(az|gs)://[^/]", one.url)) && startswith(coalesce(one.credentials_arn, "arn:"), "arn:")])
    error_message = "Give an az:// or gs:// URL, and the ARN of the parameter or secret that holds its credentials."
  }
}

variable "settings" {
  description = "Rules, as in docs/configuration.md: states, ignore, severity, slack, teams, pagerduty, webhooks, revert, locks, checks, drift and providers."
  # A typed object would silently drop a misspelt key, so settings.tf checks the keys and their values instead.
  type     = any
  default  = {}
  nullable = false

  validation {
    condition     = length(setsubtract(keys(var.settings), ["states", "ignore", "severity", "slack", "teams", "pagerduty", "webhooks", "revert", "locks", "checks", "drift", "providers"])) == 0
    error_message = "The keys of settings are states, ignore, severity, slack, teams, pagerduty, webhooks, revert, locks, checks, drift and providers."
  }

  validation {
    condition = alltrue([
      for section, value in var.settings :
      contains(["states", "ignore", "severity", "slack", "teams", "pagerduty", "webhooks", "revert"], section) ? can([for rule in concat(value, []) : keys(rule)]) : can(keys(value))
    ])
    error_message = "Give states, ignore, severity, revert and each kind of route as lists of objects, and each other section as an object."
  }

  validation {
    condition = alltrue(flatten([for section in ["slack", "teams", "webhooks"] : [
      for route in try(var.settings[section], []) : [for key in ["webhook", "url"] : !can(regex("^https?:", route[key]))]
    ]]))
    error_message = "A webhook's URL is a secret. Give the ARN of the SSM parameter or Secrets Manager secret that holds it."
  }
}

variable "schedule_minutes" {
  description = "How often to scan for drift, sweep for missed state writes, look at locks and, if it is given, run a drill."
  type = object({
    scan  = optional(number, 360)
    sweep = optional(number, 15)
    locks = optional(number, 5)
    drill = optional(number)
  })
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for job, minutes in var.schedule_minutes : minutes >= 1 && (minutes <= 2880 || job == "drill") && floor(minutes) == minutes if minutes != null])
    error_message = "Give whole minutes, from 1 to 2880. Only drill may be longer."
  }

  validation {
    condition     = var.schedule_minutes.locks <= 5
    error_message = "Keep locks at 5 or less: that schedule also sends the alerts that are waiting."
  }
}

variable "alerts" {
  description = "The format of the readable topic (email or amazon_q), and addresses to subscribe to it."
  type = object({
    text_format = optional(string, "email")
    emails      = optional(set(string), [])
  })
  default  = {}
  nullable = false

  validation {
    condition     = contains(["email", "amazon_q"], lower(var.alerts.text_format))
    error_message = "Set text_format to email or amazon_q."
  }
}

variable "cloudtrail" {
  description = "Find drift within seconds from CloudTrail's write calls. It needs a trail, which the module can create."
  type = object({
    enabled         = optional(bool, false)
    create_trail    = optional(bool, false)
    accounts        = optional(list(string), [])
    organization_id = optional(string)
  })
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for account in var.cloudtrail.accounts : can(regex("^[0-9]{12}$", account))])
    error_message = "List the accounts that forward events by their 12-digit ids."
  }

  validation {
    condition     = var.cloudtrail.organization_id == null ? length(var.cloudtrail.accounts) <= 200 : can(regex("^o-[a-z0-9]{10,32}$", var.cloudtrail.organization_id))
    error_message = "The event bus's policy holds about 200 accounts. For more, give organization_id, like o-a1b2c3d4e5."
  }
}

variable "reader_decrypts_lambda_variables" {
  description = "Allows the reader kms:Decrypt through Lambda alone, so that variables under a customer managed key are checked."
  type        = bool
  default     = false
}

variable "reader_also_allow" {
  description = "Actions that read contents, such as ssm:GetParameter, which the reader role is otherwise denied."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for action in var.reader_also_allow : can(regex("^[A-Za-z0-9-]+:[A-Za-z][A-Za-z0-9*]*$", action))])
    error_message = "Name each action like ssm:GetParameter or ssm:Get*. A whole service would let providers write."
  }
}

variable "functions" {
  description = "Where the functions' zips are, and how they run."
  type = object({
    architecture       = optional(string, "x86_64")
    package_dir        = optional(string)
    package_s3         = optional(object({ bucket = string, prefix = optional(string, "") }))
    scanners           = optional(number, 2)
    scanner_memory     = optional(number, 2048)
    state_check_memory = optional(number, 2048)
    scanner_timeout    = optional(number, 900)
    log_retention_days = optional(number, 30)
    environment        = optional(map(string), {})
  })
  default  = {}
  nullable = false

  validation {
    condition     = contains(["x86_64", "arm64"], var.functions.architecture)
    error_message = "Set architecture to x86_64 or arm64."
  }

  validation {
    condition     = var.functions.package_dir == null || var.functions.package_s3 == null
    error_message = "Give package_dir or package_s3, not both."
  }

  validation {
    condition     = var.functions.scanners >= 2 && min(var.functions.scanner_memory, var.functions.state_check_memory) >= 512 && var.functions.scanner_timeout <= 900
    error_message = "Give at least 2 scanners, at least 512 MB, and a timeout of at most 900 seconds."
  }
}

variable "log_days" {
  description = "For how many days the log of findings and decisions is kept."
  type        = number
  default     = 400
  nullable    = false

  validation {
    condition     = var.log_days >= 1 && floor(var.log_days) == var.log_days
    error_message = "Set log_days to a whole number of at least 1."
  }
}

variable "deletion_protection" {
  description = "Refuse to delete the state bucket, its key and the tables. Turn it off and apply before a destroy."
  type        = bool
  default     = true
  nullable    = false
}

variable "permissions_boundary" {
  description = "The ARN of a boundary for every role."
  type        = string
  default     = null

  validation {
    condition     = var.permissions_boundary == null || can(regex("^arn:[^:]+:iam::[^:]+:policy/", var.permissions_boundary))
    error_message = "Give the policy's ARN, not its name."
  }
}

variable "tags" {
  description = "Tags for everything that takes them."
  type        = map(string)
  default     = {}
  nullable    = false
}
