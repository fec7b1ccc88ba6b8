"""Scoring the candidates on held-out folds, and choosing among them."""
