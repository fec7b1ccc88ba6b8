"""Self-contained models, and prediction with them."""
