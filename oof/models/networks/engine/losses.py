"""Losses on logits, written with Keras's own operations."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

Tensor = Any
Loss = Callable[[Tensor, Tensor], Tensor]


def summed_loss(names: Sequence[str], activation: str, beta: float, gamma: float) -> Loss:
    """The sum of the named losses for each row, or the activation's own loss if none is named."""
    softmax = activation == "softmax"

    def focal(y: Tensor, logits: Tensor, gamma: float = gamma) -> Tensor:
        def surprise(log_p: Tensor) -> Tensor:
            # The floor keeps the slope finite where the prediction is certain and gamma is under 1.
            return -log_p * ops.maximum(1 - ops.exp(log_p), 1e-7) ** gamma if gamma else -log_p

        if softmax:
            return ops.sum(y * surprise(ops.log_softmax(logits)), axis=-1)
        on, off = surprise(ops.log_sigmoid(logits)), surprise(ops.log_sigmoid(-logits))
        return ops.mean(y * on + (1 - y) * off, axis=-1)

    def soft_fbeta(y: Tensor, logits: Tensor) -> Tensor:
        p = ops.softmax(logits) if softmax else ops.sigmoid(logits)
        if p.shape[-1] == 1:  # one label has an F-score only over the batch
            y, p = ops.transpose(y), ops.transpose(p)
        hits = (1 + beta**2) * ops.sum(y * p, axis=-1)
        # The small constant lets a row with no labels score 1 by predicting none.
        return 1 - (hits + 0.01) / (ops.sum(beta**2 * y + p, axis=-1) + 0.01)

    losses: dict[str, Loss] = {
        "cross_entropy": lambda y, logits: focal(y, logits, gamma=0),
        "focal": focal,
        "soft_fbeta": soft_fbeta,
        "squared": keras.losses.mean_squared_error,
        "huber": keras.losses.huber,
    }
    chosen = names or ["squared" if activation == "linear" else "cross_entropy"]
    return lambda y, logits: sum(losses[name](y, logits) for name in chosen)
