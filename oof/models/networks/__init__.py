"""Base networks. Only `engine` imports Keras, and only a running stage imports `engine`."""

from oof.models.networks.model import Network

__all__ = ["Network"]
