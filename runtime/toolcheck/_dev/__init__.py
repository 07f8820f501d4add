"""A developer's tools: generating, linting, comparing, importing and replaying."""
