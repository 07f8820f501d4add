"""A call's record in the store: its states, its claim, and what people see and decide."""
