"""A user's project: its settings, its generated package and its application."""
