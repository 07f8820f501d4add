"""Strict JSON, other people's text, and the built-in messages."""
