"""Parts of the MCP server and the framework adapters. None of them judges a call."""
