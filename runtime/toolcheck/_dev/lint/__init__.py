"""Lint: good parameter design, as rules over loaded contracts."""
