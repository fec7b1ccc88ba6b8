"""Recipes, stages and workers."""
