"""The page's wiring: Gradio, and the events that each tab sends."""
