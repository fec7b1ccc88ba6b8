"""What a labels file holds, where no recipe says. `init`, `folds`, `check` and `score` share it."""

from ensemble.commands.guessing.labels import Guess, guess_labels
from ensemble.commands.guessing.tasks import recognised

__all__ = ["Guess", "guess_labels", "recognised"]
