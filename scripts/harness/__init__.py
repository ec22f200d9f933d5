"""Runs the whole system on one machine: real Terraform, real providers, the built functions and an emulator."""
