"""Sets of photos, to be put in time order."""
