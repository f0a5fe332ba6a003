"""What a student comes to read: a file for each sampler, strategy and correction."""
