from .groups import overlap_groups as overlap_groups
from .oblique import register_files as register_files
