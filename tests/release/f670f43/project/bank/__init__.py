"""A project as it was written against the release. Never change it to suit newer code."""
