"""Blending, cross-fitting, and the choice between candidates."""
