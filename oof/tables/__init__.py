"""Predictions by id, and their files."""

from oof.tables.table import Rows, Status, Table, read_table, write_table

__all__ = ["Rows", "Status", "Table", "read_table", "write_table"]
