# The functions, and the role that providers read with.

locals {
  sizes = {
    state-check = { memory = var.functions.state_check_memory, timeout = 600, disk = 512 }
    # The AWS provider is 1.3 GB unpacked, and the disk holds two versions while a third arrives.
    drift-scan = { memory = var.functions.scanner_memory, timeout = var.functions.scanner_timeout, disk = 4608 }
    # Each of these three claims work for a little longer than its timeout.
    drift-revert = { memory = var.functions.scanner_memory, timeout = 300, disk = 4608 }
    lock-reaper  = { memory = 512, timeout = 180, disk = 512 }
    notify       = { memory = 256, timeout = 50, disk = 512 }

    drill = { memory = 256, timeout = 600, disk = 512 }
  }
  package_dir = trimsuffix(coalesce(var.functions.package_dir, "${path.module}/dist"), "/")
}

module "function" {
  source   = "./modules/function"
  for_each = toset(local.function_names)

  name                 = "${var.name}-${each.key}"
  architecture         = var.functions.architecture
  size                 = local.sizes[each.key]
  statements           = jsonencode(concat(local.own_statements[each.key], try(local.backend_statements[each.key].groups[0], [])))
  more_statements      = [for index, statements in local.backend_statements[each.key].groups : jsonencode(statements) if index > 0]
  dead_letter_arn      = aws_sqs_queue.dead_letters.arn
  log_retention_days   = var.functions.log_retention_days
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  package = {
    file   = var.functions.package_s3 == null ? "${local.package_dir}/${each.key}-${var.functions.architecture}.zip" : null
    bucket = try(var.functions.package_s3.bucket, null)
    key    = try(trimprefix("${trim(var.functions.package_s3.prefix, "/")}/${each.key}-${var.functions.architecture}.zip", "/"), null)
  }

  environment = merge(var.functions.environment, {
    TFWARDEN_CONFIG = local.config_url
    # A function reads its configuration once, so a change has to restart it.
    TFWARDEN_CONFIG_HASH = sha256(local.config)
  }, each.key == "notify" ? { TFWARDEN_DEAD_LETTERS_URL = aws_sqs_queue.dead_letters.url } : {})
}

module "reader" {
  source = "./modules/reader-role"

  name                     = "${var.name}-reader"
  scanner_role_arn         = module.function["drift-scan"].role_arn
  also_allow               = var.reader_also_allow
  readable_objects         = ["${local.data_objects}config.json"]
  decrypt_lambda_variables = var.reader_decrypts_lambda_variables
  permissions_boundary     = var.permissions_boundary
  tags                     = var.tags
}
