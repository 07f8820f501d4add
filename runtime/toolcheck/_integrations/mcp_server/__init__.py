"""A Toolbox as an MCP server. Nothing here judges a call."""
