"""The sampler chain: its stages, their order, and the draw at the end."""
