"""One module for each provider: its tool definitions, replies, streams, answers and history."""
