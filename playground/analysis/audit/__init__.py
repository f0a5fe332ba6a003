"""Audit a scenario over many inputs: which field goes wrong, why, and which fix is shown to help."""
