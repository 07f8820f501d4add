"""The call path, approvals and the audit log."""
