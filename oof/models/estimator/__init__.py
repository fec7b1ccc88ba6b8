"""A booster or any scikit-learn estimator, on metadata and on networks' frozen features."""

from oof.models.estimator.model import Estimator

__all__ = ["Estimator"]
