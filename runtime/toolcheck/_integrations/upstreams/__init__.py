"""Tools that other people's MCP servers run, behind contracts of our own."""
