"""Pure views: records in, markup or a figure out. Nothing here imports torch or gradio."""
