from .notebook.loading import load as load
from .notebook.running import run as run
from .tasks.tables.stacker import Stacker as Stacker
from .tasks.tables.threshold_search import search_thresholds as search_thresholds
