"""Our MCP client: it starts or reaches other people's servers, and sends calls on to them."""
