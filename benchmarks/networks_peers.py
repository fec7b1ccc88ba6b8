"""The usual training script, in Keras and in timm, for `networks_speed.py` to time.

Both decode the images each epoch, build a model per fold, train 3 frozen and 5 unfrozen epochs
with flips and quarter turns, and predict the fold and the test set with 8 views.

    python benchmarks/networks_peers.py keras|timm JOB.npz OUT.npz [LEARNING_RATE]
"""

import os
import sys

import numpy as np
from PIL import Image

WEIGHTS = "resnet18.a1_in1k"
SIZE, BATCH, FROZEN, UNFROZEN = 128, 32, 3, 5
HEAD_RATE = 1e-2
RATE = 3e-3  # the best of 3e-4, 1e-3 and 3e-3 on two folds
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def read(path):
    image = Image.open(path).convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC)
    return (np.asarray(image, np.float32) / 255 - MEAN) / STD


def view(x, number):
    return np.rot90(np.flip(x, -2) if number > 3 else x, number % 4, axes=(-3, -2)).copy()


def shuffled(paths, y, rng):
    order = rng.permutation(len(y))
    for rows in np.split(order, range(BATCH, len(y), BATCH)):
        yield np.stack([view(read(path), rng.integers(8)) for path in paths[rows]]), y[rows]


def with_tta(predict, paths):
    batches = (
        np.stack([read(p) for p in paths[n : n + BATCH]]) for n in range(0, len(paths), BATCH)
    )
    return np.vstack([np.mean([predict(view(x, n)) for n in range(8)], axis=0) for x in batches])


def train_keras(paths, y, rate, rng):
    """Float32. Keras has no ResNet-18, so the definition and the loader are outfold's."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as outfold does, to be fair
    import keras
    from huggingface_hub import hf_hub_download

    from oof.models.networks.engine.pretrained import load_timm
    from oof.models.networks.engine.resnet import resnet18

    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    base = resnet18((SIZE, SIZE, 3))
    load_timm(base, hf_hub_download(f"timm/{WEIGHTS}", "model.safetensors"), "resnet18")
    for layer in base.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.9
    head = keras.layers.Dense(y.shape[1], activation="sigmoid")
    model = keras.Sequential([base, keras.layers.GlobalAveragePooling2D(), head])
    steps = -(-len(y) // BATCH)
    cosine = keras.optimizers.schedules.CosineDecay(rate, UNFROZEN * steps)
    for base.trainable, epochs, schedule in [(False, FROZEN, HEAD_RATE), (True, UNFROZEN, cosine)]:
        model.compile(keras.optimizers.Adam(schedule), "binary_crossentropy")
        batches = (batch for _ in range(epochs + 1) for batch in shuffled(paths, y, rng))
        model.fit(batches, epochs=epochs, steps_per_epoch=steps, shuffle=False, verbose=0)
    return model.predict_on_batch


def train_timm(paths, y, rate, rng):
    """bfloat16, channels last."""
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(WEIGHTS, pretrained=True, num_classes=y.shape[1])
    model = model.to(memory_format=torch.channels_last)

    def logits(x):
        with torch.autocast("cpu", torch.bfloat16):
            return model(torch.from_numpy(x).permute(0, 3, 1, 2)).float()

    steps = -(-len(y) // BATCH)
    for unfrozen, epochs in [(False, FROZEN), (True, UNFROZEN)]:
        model.train(unfrozen).requires_grad_(unfrozen)
        model.fc.requires_grad_(True)
        optimizer = torch.optim.Adam(
            model.parameters(), rate if unfrozen else HEAD_RATE, fused=True
        )
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * steps)
        for x, truth in (batch for _ in range(epochs) for batch in shuffled(paths, y, rng)):
            optimizer.zero_grad()
            torch.nn.BCEWithLogitsLoss()(logits(x), torch.from_numpy(truth)).backward()
            optimizer.step()
            if unfrozen:
                cosine.step()
    model.eval().requires_grad_(False)
    return lambda x: logits(x).sigmoid().numpy()


def main(library, job_file, out, rate=RATE):
    train, job = {"keras": train_keras, "timm": train_timm}[library], np.load(job_file)
    paths, y, folds = job["paths"], job["y"], job["folds"]
    oof, tests = np.zeros_like(y), []
    for fold in np.unique(folds):
        held = folds == fold
        predict = train(paths[~held], y[~held], float(rate), np.random.default_rng(fold))
        oof[held] = with_tta(predict, paths[held])
        tests.append(with_tta(predict, job["test_paths"]))
    np.savez(out, oof=oof, test=np.mean(tests, axis=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
