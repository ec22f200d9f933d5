# One deployment reads every account of an organisation, and follows its CloudTrail.
# It is applied in an account that is a delegated administrator for StackSets.

module "tfwarden" {
  source = "../.."

  name             = "acme"
  cloudtrail       = { enabled = true, organization_id = "o-a1b2c3d4e5" }
  schedule_minutes = { drill = 7 * 24 * 60 }

  settings = {
    drift = { role_pattern = module.organization.role_pattern, weekly_summary = true }
    states = [
      # accounts/222222222222/network.tfstate may be read in that account alone.
      { match = "accounts/*", accounts = "{key}" },
      { match = "platform/*", accounts = "*" },
    ]
    teams     = [{ webhook = "arn:aws:ssm:eu-west-1:111111111111:parameter/teams/platform" }]
    pagerduty = [{ routing_key = "arn:aws:ssm:eu-west-1:111111111111:parameter/pagerduty/platform" }]
  }
}

module "organization" {
  source = "../../modules/organization"

  units                   = ["r-ab12"]
  delegated_administrator = true
  scanner_role_arn        = module.tfwarden.scanner_role_arn
  forward_events          = { event_bus_arn = module.tfwarden.event_bus_arn, regions = ["eu-west-1", "us-east-1"] }
}
