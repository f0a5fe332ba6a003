"""The Gradio app, its events and their jobs, the lessons, and ZeroGPU."""
