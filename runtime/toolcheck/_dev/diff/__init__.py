"""What changed between two sets of contracts, and whom it breaks."""
