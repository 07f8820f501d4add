"""What every other folder builds on: the public values, text and messages, and threads."""
