from .decisions.search import search_thresholds as search_thresholds
from .export.model import load as load
from .stacking.stacker import Stacker as Stacker
