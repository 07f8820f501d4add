"""Benchmarks. Each module has a `run()` that yields rows; every figure is a ratio within one run."""
