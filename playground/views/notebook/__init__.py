"""Results in a notebook. This is what `formats/display.py` calls `NotebookViews`."""

from playground.views.notebook.frames import frame
from playground.views.notebook.pages import html
from playground.views.notebook.plots import figure

__all__ = ["figure", "frame", "html"]
