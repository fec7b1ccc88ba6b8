"""U-Nets. Only `engine` imports Keras, and only a running stage imports `engine`."""

from oof.models.networks.unet.planning import plan
from oof.models.networks.unet.saved import predict
from oof.models.networks.unet.settings import UnetSettings

__all__ = ["UnetSettings", "plan", "predict"]
