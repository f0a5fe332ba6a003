"""Marking the answers that students hand in."""
