"""Base models that were trained elsewhere, in the layouts that people save."""

from oof.models.imported.guessing import guessed_keys
from oof.models.imported.masks import ImportedMasks
from oof.models.imported.table import ImportedTable

__all__ = ["ImportedMasks", "ImportedTable", "guessed_keys"]
