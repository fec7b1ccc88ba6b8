"""The work folder: content keys, atomic writes and a format version."""

from oof.store.atomic import replacing
from oof.store.keys import checksums, digest, digest_files
from oof.store.outputs import Output
from oof.store.stage import Stage, walk
from oof.store.workfolder import FORMAT, Store

__all__ = [
    "FORMAT",
    "Output",
    "Stage",
    "Store",
    "checksums",
    "digest",
    "digest_files",
    "replacing",
    "walk",
]
