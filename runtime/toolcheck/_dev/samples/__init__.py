"""Values made from schemas, the same on every run: for witnesses and for contract tests."""
