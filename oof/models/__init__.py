"""What yields a table: networks and imported predictions."""
