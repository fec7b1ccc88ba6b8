"""Losses on logits, written once for the operations that Keras and PyTorch both have."""

from collections.abc import Callable
from functools import partial
from typing import Any

from oof import plugins
from oof.models.networks.settings import NetworkSettings

Tensor = Any
Loss = Callable[[Tensor, Tensor], Tensor]


def summed_loss(settings: NetworkSettings, activation: str, ops: Any) -> Loss:
    """The sum of the recipe's losses for each row, or the activation's own if none is named.

    The loss takes the targets followed by each cell's weight, (rows, 2 x outputs), and the logits.
    `ops` has `log_softmax`, `log_sigmoid`, `exp`, `clip`, `sum` and `mean`.
    """
    softmax, beta = activation == "softmax", settings.beta

    def log_p(logits: Tensor) -> Tensor:
        return ops.log_softmax(logits, -1) if softmax else ops.log_sigmoid(logits)

    def row_weights(y: Tensor, weights: Tensor) -> Tensor:
        return ops.sum(y * weights, -1) if softmax else ops.mean(weights, -1)

    def focal(y: Tensor, weights: Tensor, logits: Tensor, gamma: float = settings.gamma) -> Tensor:
        def surprise(log_p: Tensor) -> Tensor:
            # The floor keeps the slope finite where the prediction is certain and gamma is under 1.
            return -log_p * ops.clip(1 - ops.exp(log_p), 1e-7, 1) ** gamma if gamma else -log_p

        on = y * surprise(log_p(logits))
        if softmax:
            return row_weights(y, weights) * ops.sum(on, -1)
        return ops.mean(weights * (on + (1 - y) * surprise(log_p(-logits))), -1)

    def soft_fbeta(y: Tensor, weights: Tensor, logits: Tensor) -> Tensor:
        p = ops.exp(log_p(logits))
        axis = 0 if p.shape[-1] == 1 else -1  # one label has an F-score only over the batch
        hits = (1 + beta**2) * ops.sum(weights * y * p, axis)
        # The small constant lets a row with no labels score 1 by predicting none.
        missed = 1 - (hits + 0.01) / (ops.sum(weights * (beta**2 * y + p), axis) + 0.01)
        return missed * row_weights(y, weights)

    def huber(y: Tensor, weights: Tensor, logits: Tensor) -> Tensor:
        capped = ops.clip(logits - y, -1, 1)
        return ops.mean(weights * capped * (logits - y - capped / 2), -1)

    def users(path: str) -> Callable[..., Tensor]:
        function = plugins.load(path)

        def weighted(y: Tensor, weights: Tensor, logits: Tensor) -> Tensor:
            with plugins.users_code(path):
                values = function(y, logits)
            if len(values.shape) == 2:
                return ops.mean(values * weights, -1)
            return values * row_weights(y, weights)

        return weighted

    known: dict[str, Callable[..., Tensor]] = {
        "cross_entropy": partial(focal, gamma=0),
        "focal": focal,
        "soft_fbeta": soft_fbeta,
        "squared": lambda y, weights, logits: ops.mean(weights * (logits - y) ** 2, -1),
        "huber": huber,
    }
    names = settings.loss or ["squared" if activation == "linear" else "cross_entropy"]
    chosen = [known.get(name) or users(name) for name in names]

    def total(targets: Tensor, logits: Tensor) -> Tensor:
        y, weights = targets[:, : logits.shape[-1]], targets[:, logits.shape[-1] :]
        return sum(loss(y, weights, logits) for loss in chosen)

    return total
