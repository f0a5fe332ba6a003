"""Plumbing that every layer may use: errors, limits, formats, files and caches."""
