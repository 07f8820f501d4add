"""A vet's clinic, as a team might have written it before it met toolcheck: in four frameworks."""
