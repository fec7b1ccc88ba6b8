"""Tables made elsewhere, in the layouts that people save them in."""

from oof.models.imported.reader import Reader
from oof.models.imported.settings import ImportedSettings

__all__ = ["ImportedSettings", "Reader"]
