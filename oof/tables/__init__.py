"""Predictions by id, and their files."""

from oof.tables.table import Predictions, Status, Table, write_table

__all__ = ["Predictions", "Status", "Table", "write_table"]
