"""Reading recorded calls back: replay against other contracts, and statistics."""
