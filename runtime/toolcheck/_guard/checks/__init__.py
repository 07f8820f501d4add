"""The checks that `evaluate` runs. Each reports what it found, and changes nothing."""
