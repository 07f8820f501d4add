"""Masking sensitive values: by mark, by key name and by shape."""
