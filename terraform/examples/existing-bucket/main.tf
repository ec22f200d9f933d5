# Watches two buckets that already exist. Neither one's notification settings are touched.

module "tfwarden" {
  source = "../.."

  name         = "acme"
  state_bucket = { create = false }

  attach = [
    {
      # "Send notifications to Amazon EventBridge" is already on for this one.
      bucket     = "acme-terraform"
      lock_table = "acme-terraform-locks"
      events     = "eventbridge"
    },
    {
      # This one holds other things too, and is swept every 15 minutes.
      bucket  = "acme-shared"
      prefix  = "terraform"
      region  = "eu-west-1"
      include = ["*.tfstate"]
    },
  ]

  settings = {
    # Locks in attached buckets get only warnings, unless a rule gives them a limit.
    states = [{ match = "ci/*", short_lived = true, locks = { release_after = "3h" } }]
    slack  = [{ webhook = "arn:aws:ssm:us-east-1:111111111111:parameter/slack/platform" }]
  }
}
