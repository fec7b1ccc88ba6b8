"""Pair models: from two registered photos to the signed gap in days between them."""
