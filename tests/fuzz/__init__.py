"""Properties that hold for any bytes: `make fuzz` searches for exceptions, and a test samples."""
