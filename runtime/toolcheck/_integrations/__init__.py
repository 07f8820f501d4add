"""The guard inside agent frameworks, as an MCP server, and in front of other services."""
