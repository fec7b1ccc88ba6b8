"""The device and the precision that PyTorch runs in."""

import numpy as np
import torch

from oof.arrays import Array
from oof.models.networks import hardware

FRAMEWORK = "PyTorch"


def gpu_name() -> str | None:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def require_gpu_if_any() -> None:
    hardware.refuse_unusable_gpu(FRAMEWORK, gpu_name(), "install a build of torch for its driver")


class Device:
    def __init__(self, precision: str) -> None:
        gpu = gpu_name()
        self.type = "cuda" if gpu else "cpu"
        self.dtype = getattr(torch, hardware.choose_precision(precision, FRAMEWORK, gpu))
        torch.backends.cudnn.benchmark = True  # every batch has the same shape

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.type, self.dtype if mixed else None, enabled=mixed)

    def tensor(self, values: Array) -> torch.Tensor:
        return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(self.type)
