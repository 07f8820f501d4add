"""Where a call's functions run: its thread or task, the host's scope, and its time limit."""
