from .errors import OutfoldError as OutfoldError
from .folds.splitters import Folds as Folds
from .folds.splitters import assign_folds as assign_folds
