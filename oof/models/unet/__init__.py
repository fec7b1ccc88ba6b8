"""U-Nets. Only `engine` imports Keras, and only a running stage imports `engine`."""

from oof.models.unet.model import Unet

__all__ = ["Unet"]
