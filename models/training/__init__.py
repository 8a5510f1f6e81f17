"""Tuning a model's connector."""
