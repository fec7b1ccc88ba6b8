"""Submission formats and their checks."""
