# One deployment in a tooling account reads a production account, and follows its CloudTrail.

provider "aws" {
  region = "eu-west-1"
}

provider "aws" {
  alias   = "production"
  profile = "production"
  region  = "eu-west-1"
}

# IAM, Route 53 and CloudFront report their calls only here.
provider "aws" {
  alias   = "production_global"
  profile = "production"
  region  = "us-east-1"
}

module "tfwarden" {
  source = "../.."

  name       = "acme"
  cloudtrail = { enabled = true, accounts = ["222222222222"] }

  settings = {
    states = [
      { match = "*", command = "terragrunt", directory = "live/{folder}" },
      { match = "production/*", role = "arn:aws:iam::222222222222:role/tfwarden-reader", owner = "sre", channel = "sre" },
    ]
    ignore = [{ tag = "cost-center", reason = "Finance sets it" }]
    slack = [
      { webhook = "arn:aws:ssm:eu-west-1:111111111111:parameter/slack/platform" },
      { webhook = "arn:aws:ssm:eu-west-1:111111111111:parameter/slack/sre", channel = "sre", min_severity = "warning" },
    ]
  }
}

module "production_reader" {
  source    = "../../modules/reader-role"
  providers = { aws = aws.production }

  scanner_role_arn = module.tfwarden.scanner_role_arn
}

module "production_events" {
  source    = "../../modules/forward-events"
  providers = { aws = aws.production }

  event_bus_arn = module.tfwarden.event_bus_arn
}

module "production_global_events" {
  source    = "../../modules/forward-events"
  providers = { aws = aws.production_global }

  event_bus_arn = module.tfwarden.event_bus_arn
}
