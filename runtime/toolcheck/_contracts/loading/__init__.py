"""Reading, checking and linking contract files."""
