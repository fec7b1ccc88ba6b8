"""Losses of masks. Each takes truth and logits of (images, pixels), and gives a loss per image."""

from collections.abc import Sequence

from keras import ops

from oof.models.networks.losses import Loss, Tensor


def cross_entropy(y: Tensor, logits: Tensor) -> Tensor:
    return ops.mean(ops.binary_crossentropy(y, logits, from_logits=True), axis=1)


def dice(y: Tensor, logits: Tensor) -> Tensor:
    shared, total = _soft_counts(y, logits)
    return 1 - (2 * shared + 1) / (total + 1)


def jaccard(y: Tensor, logits: Tensor) -> Tensor:
    shared, total = _soft_counts(y, logits)
    return 1 - (shared + 1) / (total - shared + 1)


def lovasz(y: Tensor, logits: Tensor) -> Tensor:
    """The Lovász hinge of Berman, Triki and Blaschko (2018).

    Each pixel's error counts by what the IoU loses when it joins the pixels that are more wrong.
    The hinge is smoothed to elu + 1, so that pixels past the margin still give a slope.
    """
    errors = 1 - logits * (2 * y - 1)
    order = ops.argsort(-errors, axis=1)
    errors, y = (ops.take_along_axis(each, order, axis=1) for each in (errors, y))
    area = ops.sum(y, axis=1, keepdims=True)
    lost = 1 - (area - ops.cumsum(y, axis=1)) / (area + ops.cumsum(1 - y, axis=1))
    steps = lost - ops.pad(lost[:, :-1], [(0, 0), (1, 0)])
    return ops.sum((ops.elu(errors) + 1) * steps, axis=1)


LOSSES: dict[str, Loss] = {f.__name__: f for f in (cross_entropy, dice, jaccard, lovasz)}


def mask_loss(names: Sequence[str], empty_weight: float = 1) -> Loss:
    """The sum of the named losses, on (images, height, width, 1)."""

    def loss(y: Tensor, logits: Tensor) -> Tensor:
        y, logits = (ops.reshape(each, (-1, y.shape[1] * y.shape[2])) for each in (y, logits))
        weight = ops.maximum(ops.max(y, axis=1), empty_weight)
        return weight * sum(LOSSES[name](y, logits) for name in names)

    return loss


def presence_loss(y: Tensor, logit: Tensor) -> Tensor:
    """Of the logit that a mask is not empty."""
    return cross_entropy(ops.max(y, axis=(1, 2)), logit[:, 0, 0])


def _soft_counts(y: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    p = ops.sigmoid(logits)
    return ops.sum(y * p, axis=1), ops.sum(y + p, axis=1)
