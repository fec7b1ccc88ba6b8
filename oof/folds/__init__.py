"""Splitters and the registry."""
