"""Contracts: reading them, linking them into one dialect, and judging values against them."""
