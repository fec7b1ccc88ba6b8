"""Every kind of base model. A kind is a subclass of `TrainedModel` or `ImportedModel`."""

from oof.models.base import Model
from oof.models.estimator import Estimator
from oof.models.imported import ImportedMasks, ImportedTable
from oof.models.kernel_ridge import KernelRidge
from oof.models.module import Module
from oof.models.networks import Network
from oof.models.pairs.model import PairModel
from oof.models.unet import Unet

MODELS: dict[str, type[Model]] = {
    "table": ImportedTable,
    "network": Network,
    "unet": Unet,
    "masks": ImportedMasks,
    "pairs": PairModel,
    "estimator": Estimator,
    "kernel": KernelRidge,
    "module": Module,
}


def kinds_for(target: str) -> list[type[Model]]:
    return [kind for kind in MODELS.values() if target in kind.targets]


def kind_name(model: Model) -> str:
    return next(name for name, kind in MODELS.items() if type(model) is kind)
