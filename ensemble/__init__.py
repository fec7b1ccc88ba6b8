"""Level 2: from tables to a checked submission."""
