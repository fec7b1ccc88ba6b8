"""Base networks. Only `engine` imports Keras, and only a running stage imports `engine`."""

from oof.models.networks.planning import Plan, plan
from oof.models.networks.saved import predict
from oof.models.networks.settings import NetworkSettings

__all__ = ["NetworkSettings", "Plan", "plan", "predict"]
