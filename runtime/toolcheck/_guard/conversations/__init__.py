"""What a model has heard of its calls, and what it has yet to hear."""
