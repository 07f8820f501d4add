"""What people see of stored calls, and what they decide."""
