"""The durable records of calls."""
