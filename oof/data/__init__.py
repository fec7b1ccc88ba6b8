"""Ids, files and images. Input is checked here, once."""
