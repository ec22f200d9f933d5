# Checks var.settings while planning. A value that the functions can't read would otherwise stop them all after the apply.

locals {
  whole_units = [for unit in ["w|wks?|weeks?", "d|days?"] : "(\\d+ *(${unit})(, )? *)?"]
  small_units = [for unit in ["h|hrs?|hours?", "m|mins?|minutes?", "s|secs?|seconds?"] : "(\\d+(\\.\\d+)? *(${unit})(, )? *)?"]
  time        = "0|\" *(0|${join("", concat(local.whole_units, local.small_units))}) *\""
  one_account = "\\d{1,12}|\"((\\d{4}-?){3}|\\d*\\*[\\d*]*|(?-i:\\{key\\}))\""

  # What each kind of value looks like as JSON.
  kinds = {
    text     = { pattern = "\".*\"", words = "text" }
    prefix   = { pattern = "\".*\"", words = "text" }
    patterns = { pattern = "\".*\"|\\[(\".*\")?\\]", words = "a pattern or a list of patterns" }
    flag     = { pattern = "true|false", words = "true or false" }
    number   = { pattern = "\\d+", words = "a whole number" }
    positive = { pattern = "[1-9]\\d*", words = "a whole number from 1" }
    percent  = { pattern = "100|\\d\\d?", words = "a whole number from 0 to 100" }
    time     = { pattern = local.time, words = "a time like 90m or 1h30m" }
    limit    = { pattern = "${local.time}|\" *never *\"", words = "a time like 90m or 1h30m, or never" }
    level    = { pattern = "\"(info|warning|critical)\"", words = "info, warning or critical" }
    role     = { pattern = "\"arn:[^:]+:iam::\\d{12}:role/.+\"", words = "a role's ARN" }
    secret   = { pattern = "\"arn:[^:]+:(ssm|secretsmanager):.+\"", words = "the ARN of a parameter or secret" }
    account  = { pattern = "\\d{1,12}|\"(\\d{4}-?){3}\"", words = "a 12-digit account id" }
    accounts = { pattern = "${local.one_account}|\\[((${local.one_account}),?)*\\]", words = "a list of account ids, patterns of them, or {key}" }
    roles    = { pattern = "\"arn:[^:]+:iam::(?-i:\\{account\\}):role/.+\"", words = "like arn:aws:iam::{account}:role/tfwarden-reader" }
    url      = { pattern = "\"https?://.+\"", words = "a URL" }
    version  = { pattern = "\"[v= ]*\\d+\\.\\d+\\.\\d[\\w.+-]*\"", words = "an exact version like 6.46.0" }
    object   = { pattern = "\\{.*\\}", words = "an object" }
    audits   = { pattern = "\\[(\"(?-i:owned_twice|stale_reference|secret_in_state|orphaned)\",?)*\\]", words = "a list of owned_twice, stale_reference, secret_in_state and orphaned" }
    texts    = { pattern = "\\{(\"[^\"]+\":\"[^\"]+\",?)*\\}", words = "a map of texts" }
    counts   = { pattern = "\\{(\"[^\"]+\":[1-9]\\d*,?)*\\}", words = "a map of whole numbers from 1" }
  }

  lock_limits = { warn_after = "limit", release_plan_after = "limit", release_after = "limit" }
  selectors   = { state = "patterns", address = "patterns", type = "patterns", attribute = "patterns" }
  filters     = { channel = "text", state = "patterns", min_severity = "level" }
  known_settings = {
    states = {
      match = "patterns", role = "role", region = "text", account = "account", aliases = "object", provider_version = "version"
      owner = "text", channel = "text", directory = "text", command = "text", short_lived = "flag", exclude = "flag", locks = "object"

      workspace_key_prefix = "prefix", var_files = "patterns", accounts = "accounts"
    }
    "states.aliases" = { role = "role", region = "text" }
    "states.locks"   = local.lock_limits
    ignore           = merge(local.selectors, { tag = "patterns", reason = "text" })
    severity         = merge(local.selectors, { level = "level" })
    slack            = merge(local.filters, { webhook = "secret" })
    teams            = merge(local.filters, { webhook = "secret" })
    pagerduty        = merge(local.filters, { routing_key = "secret", endpoint = "url" })
    webhooks         = merge(local.filters, { url = "secret", secret = "secret" })
    revert           = { state = "patterns", type = "patterns", role = "role", exempt_roles = "patterns", dry_run = "flag", max_per_run = "positive" }
    locks            = merge(local.lock_limits, { notice = "time", max_releases = "number" })
    checks           = { mass_removal_count = "number", mass_removal_percent = "percent", time_to_move = "time", skip = "audits" }
    providers        = { version = "version", registry = "text", mirror = "text", settings = "object", secrets = "texts" }
    drift = {
      plugin_dir = "text", concurrency = "positive", read_timeout = "time", reads_per_second = "counts", shard_size = "positive", unmanaged = "flag"

      role_pattern = "roles", weekly_summary = "flag"
    }
  }
  route_secrets   = { slack = ["webhook"], teams = ["webhook"], pagerduty = ["routing_key"], webhooks = ["url", "secret"] }
  needed_settings = merge(local.route_secrets, { states = ["match"], ignore = ["reason"], severity = ["level"], revert = ["state"] })

  state_rules = try(var.settings.states, [])
  given_objects = merge(
    { for section in keys(local.needed_settings) : section => try(var.settings[section], []) },
    { for section in ["locks", "checks", "drift"] : section => [try(var.settings[section], {})] },
    {
      providers        = values(local.providers)
      "states.locks"   = [for rule in local.state_rules : try(merge(rule.locks), {})]
      "states.aliases" = flatten([for rule in local.state_rules : try(values(rule.aliases), [])])
    },
  )
  routes = flatten([for section in keys(local.route_secrets) : local.given_objects[section]])
  given_settings = flatten([for section, objects in local.given_objects : [for one in objects : [
    for key, value in one : { name = "${section}.${key}", json = jsonencode(value), kind = lookup(local.known_settings[section], key, null) }
  ]]])

  # Apart from the rest, which may have to wait for values that are known only during the apply.
  unknown_settings = distinct([for one in local.given_settings : one.name if one.kind == null])
  settings_problems = distinct(flatten([
    [
      for one in [for one in local.given_settings : one if one.kind != null] : "${one.name} must be ${local.kinds[one.kind].words}"
      if(one.json == "\"\"" && one.kind != "prefix") || !can(regex("(?i)^(null|${local.kinds[one.kind].pattern})$", one.json))
    ],
    [for section, keys in local.needed_settings : [for one in local.given_objects[section] : [
      for key in keys : "each item of ${section} needs ${key}" if try(one[key], null) == null
    ]]],
    [
      for rule in local.given_objects.ignore : "each item of ignore needs something to select by"
      if length([for key, value in rule : key if key != "reason" && value != null]) == 0
    ],
    [
      for channel in compact([for rule in local.state_rules : try(rule.channel, "")]) : "no route has the channel ${channel}"
      if !contains([for route in local.routes : try(route.channel, "")], channel)
    ],
    [
      for rule in local.state_rules : "states.accounts needs drift.role_pattern"
      if try(rule.accounts, null) != null && try(var.settings.drift.role_pattern, null) == null
    ],
  ]))
}
