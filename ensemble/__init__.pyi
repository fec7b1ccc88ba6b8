from .commands.predicting import load as load
from .tasks.tables.stacker import Stacker as Stacker
from .tasks.tables.threshold_search import search_thresholds as search_thresholds
