"""A server's reply. Each figure is shown as exact or as bounds, and as from before or after the server's mask."""
