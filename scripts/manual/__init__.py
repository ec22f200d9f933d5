"""Runs the manual's commands, and makes its reference and its pictures."""
