"""The call path: `evaluate` decides, and `enforce` acts."""
