"""A mask per image."""
