"""Networks as base models. Keras and PyTorch are imported only by a stage that needs them."""

from oof.models.networks.model import Network

__all__ = ["Network"]
