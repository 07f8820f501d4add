"""Validating values against a linked schema: errors, defaults and repair."""
