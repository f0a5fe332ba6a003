"""The Compare tab's experiments: many runs of a few variants, and what can be counted about them."""
