"""Model providers: tool lists going out, replies coming back."""
