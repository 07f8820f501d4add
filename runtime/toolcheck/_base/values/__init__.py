"""The values that pass between a host and the guard."""
