"""Serve the page: the entry point of a Hugging Face Space, and the same as `decoding-playground`."""

import sys

from playground.cli import main

if __name__ == "__main__":
    sys.exit(main())
