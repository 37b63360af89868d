"""Participants with known truth."""
