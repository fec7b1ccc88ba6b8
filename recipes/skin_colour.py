"""A model of your own for ham10000.toml: a small PyTorch network on 32-pixel thumbnails."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import nn

BATCH_SIZE = 64


def fit(rows: pd.DataFrame, y: np.ndarray, folder: Path, epochs: int) -> None:
    torch.manual_seed(0)
    images, truth, model = thumbnails(rows["path"]), torch.tensor(y), network(y.shape[1])
    optimizer = torch.optim.AdamW(model.parameters())
    batches = [
        batch for _ in range(epochs) for batch in torch.randperm(len(rows)).split(BATCH_SIZE)
    ]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, len(batches))
    for step, batch in enumerate(batches):
        mirrored = images[batch].flip(2 + step % 2) if step % 3 else images[batch]
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(mirrored), truth[batch]).backward()
        optimizer.step()
        schedule.step()
    save_file(model.state_dict(), folder / "weights.safetensors")


def predict(rows: pd.DataFrame, folder: Path) -> np.ndarray:
    model = network(len(rows.attrs["labels"])).eval()
    model.load_state_dict(load_file(folder / "weights.safetensors"))
    with torch.no_grad():
        logits = [model(batch) for batch in thumbnails(rows["path"]).split(BATCH_SIZE)]
    return torch.cat(logits).softmax(dim=1).numpy()


def network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def thumbnails(paths: Iterable[str]) -> torch.Tensor:
    pixels = np.stack([Image.open(path).convert("RGB").resize((32, 32)) for path in paths])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
