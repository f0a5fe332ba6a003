"""Ways to sample from the true distribution where masking does not."""
