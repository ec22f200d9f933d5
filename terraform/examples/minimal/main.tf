# A new state backend that watches itself, with alerts by email.

module "tfwarden" {
  source = "../.."

  name   = "acme"
  alerts = { emails = ["platform@example.com"] }
}

output "backend" {
  description = "Paste this into each configuration."
  value       = module.tfwarden.backend
}
