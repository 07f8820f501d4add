"""HTTP APIs as upstreams: each contract's `x-openapi` is the request to send."""
