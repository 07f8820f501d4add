"""Generating typed modules and handler stubs from contracts, and finding drift."""
