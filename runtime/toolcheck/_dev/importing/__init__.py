"""Making contracts from the tools that an application already has."""
