"""The model as a function: token paths in, one row of logits for each out."""
