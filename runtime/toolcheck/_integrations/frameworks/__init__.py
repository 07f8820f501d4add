"""What the framework adapters share. Nothing here judges a call."""
