"""The commands as Python calls, with results that show themselves in a notebook."""
