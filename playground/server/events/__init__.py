"""The page's private events, a file for each part of it."""
