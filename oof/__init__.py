"""Level 1: folds, base models and their out-of-fold tables."""
