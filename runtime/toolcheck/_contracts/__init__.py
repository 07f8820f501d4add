"""Contracts: reading them, and validating values against their schemas."""
