"""What the corrections are built from."""
