"""The usual timm training script, for `networks_speed.py` to time.

It decodes the images each epoch, builds a model per fold, trains 3 frozen and 5 unfrozen epochs
with flips and quarter turns, and predicts the fold and the test set with 8 views. It runs in
bfloat16 where the processor has that, and else in float32, which is quicker there.

    python benchmarks/networks_peers.py JOB.npz OUT.npz
"""

import sys

import numpy as np
import timm
import torch
from PIL import Image

from oof.devices import cpu_has_bfloat16

BATCH, FROZEN, UNFROZEN = 32, 3, 5
HEAD_RATE = 1e-2
BFLOAT16 = cpu_has_bfloat16()


def read(paths, size):
    images = [Image.open(path).convert("RGB").resize((size, size)) for path in paths]
    return np.stack(images).astype(np.float32) / 255


def view(x, number):
    return np.rot90(np.flip(x, -2) if number > 3 else x, number % 4, axes=(-3, -2)).copy()


def shuffled(paths, y, size, rng):
    for rows in np.split(rng.permutation(len(y)), range(BATCH, len(y), BATCH)):
        yield np.stack([view(x, rng.integers(8)) for x in read(paths[rows], size)]), y[rows]


def with_tta(predict, paths, size):
    batches = (read(paths[n : n + BATCH], size) for n in range(0, len(paths), BATCH))
    return np.vstack([np.mean([predict(view(x, n)) for n in range(8)], axis=0) for x in batches])


def train(name, size, rate, paths, y, rng):
    torch.manual_seed(0)
    options = {"img_size": size} if timm.get_pretrained_cfg(name).fixed_input_size else {}
    model = timm.create_model(name, pretrained=True, num_classes=y.shape[1], **options)
    model = model.to(memory_format=torch.channels_last)
    mean, std = (np.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))

    def logits(x):
        with torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
            return model(torch.from_numpy((x - mean) / std).permute(0, 3, 1, 2)).float()

    steps = -(-len(y) // BATCH)
    for unfrozen, epochs in [(False, FROZEN), (True, UNFROZEN)]:
        model.train(unfrozen).requires_grad_(unfrozen)
        model.get_classifier().requires_grad_(True)
        optimizer = torch.optim.Adam(
            model.parameters(), rate if unfrozen else HEAD_RATE, fused=True
        )
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * steps)
        for x, truth in (batch for _ in range(epochs) for batch in shuffled(paths, y, size, rng)):
            optimizer.zero_grad()
            torch.nn.BCEWithLogitsLoss()(logits(x), torch.from_numpy(truth)).backward()
            optimizer.step()
            if unfrozen:
                cosine.step()
    model.eval().requires_grad_(False)
    return lambda x: logits(x).sigmoid().numpy()


def main(job_file, out):
    job = np.load(job_file)
    paths, y, folds = job["paths"], job["y"], job["folds"]
    name, size, rate = (job[key].item() for key in ("name", "size", "rate"))
    oof, tests = np.zeros_like(y), []
    for fold in np.unique(folds):
        held = folds == fold
        predict = train(name, size, rate, paths[~held], y[~held], np.random.default_rng(fold))
        oof[held] = with_tta(predict, paths[held], size)
        tests.append(with_tta(predict, job["test_paths"], size))
    np.savez(out, oof=oof, test=np.mean(tests, axis=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
