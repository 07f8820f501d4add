"""Benchmarks. Each module's `run()` yields rows, whose figures are ratios within one run."""
