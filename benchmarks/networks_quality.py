"""A recipe against the mean of its own networks, frozen, with scikit-learn's logistic heads.

    python benchmarks/networks_quality.py planet-small|eurosat FOLDER [--set KEY=VALUE]...

The shipped recipe is copied into FOLDER and run on the real data. The baseline gets the same sizes
and views. It is also flattered: each network's C, and the threshold, are the best on the very rows
that are scored. The recipe's decisions are cross-fitted.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from common import data_folder
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from ensemble.commands import actions
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof import progress
from oof.models.networks.features import FrozenFeatures

STRENGTHS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)
CHIPS = {
    "labels": "planet-chips/train.csv",
    "images": "planet-chips/train-jpg",
    "test_images": "planet-chips/test-jpg",
    "sample_submission": "planet-chips/sample_submission.csv",
}
PATHS = {"planet": CHIPS, "planet-small": CHIPS, "eurosat": {"labels": "eurosat"}}


def on_real_data(name, folder, overrides=()):
    """The options that run a copy of a shipped recipe, in `folder`, on $OUTFOLD_DATA."""
    folder.mkdir(parents=True, exist_ok=True)
    recipe = shutil.copy(Path(__file__).parents[1] / "recipes" / f"{name}.toml", folder)
    data = data_folder().resolve()
    paths = [f"data.{key}={json.dumps(str(data / path))}" for key, path in PATHS[name].items()]
    return Options(Path(recipe), None, [*paths, *overrides])


def f2_by_row(y, on):
    return 5 * (y * on).sum(axis=1) / (4 * y.sum(axis=1) + on.sum(axis=1))


def paired(ours, theirs):
    """Our mean over rows, and its gap to theirs with a standard error."""
    gap = ours.astype(float) - theirs
    return f"{ours.mean():.4f} ({gap.mean():+.4f} ± {gap.std(ddof=1) / len(gap) ** 0.5:.4f})"


def logistic(x, y, new, strength, exclusive):
    scaler, model = StandardScaler().fit(x), LogisticRegression(C=strength, max_iter=1000)
    x, new = scaler.transform(x), scaler.transform(new)
    if exclusive:
        return model.fit(x, y.argmax(axis=1)).predict_proba(new)
    columns = [
        model.fit(x, tag).predict_proba(new)[:, 1] if np.ptp(tag) else np.full(len(new), tag[0])
        for tag in y.T
    ]
    return np.transpose(columns)


def frozen_table(job, name, exclusive):
    needs = job.data.plans[name].fits[0].needs
    features = FrozenFeatures([job.store.folder(need) for need in needs if need.kind == "features"])
    y, folds, tables = job.data.truth.y, job.data.shared.folds, []
    x = features.take(np.arange(len(y)))[:, -features.widths[-1] :]
    for strength in STRENGTHS:
        tables.append(table := np.zeros_like(y))
        for held in (folds == fold for fold in np.unique(folds)):
            table[held] = logistic(x[~held], y[~held], x[held], strength, exclusive)
    return min(tables, key=lambda table: job.data.truth.target.loss(y, table).mean())


def main(options):
    job = open_job(options)
    actions.update(job)
    y, target = job.data.truth.y, job.data.truth.target
    exclusive = target.activation == "softmax"
    names = [name for name, net in job.recipe.base.items() if not net.exclusive]
    baseline = np.mean([frozen_table(job, name, exclusive) for name in names], axis=0)
    chosen, candidates = job.board().chosen.name, job.candidates()
    if exclusive:
        ours, theirs = (
            p.argmax(axis=1) == y.argmax(axis=1) for p in (candidates[chosen], baseline)
        )
    else:
        ours = f2_by_row(y, job.held_out())
        cuts = np.arange(0.05, 0.5, 0.01)
        theirs = max((f2_by_row(y, baseline > cut) for cut in cuts), key=np.mean)
    metric, losses = job.recipe.data.metric, target.loss(y, baseline)
    print(f"frozen with logistic heads: {metric} {theirs.mean():.4f}; log loss {losses.mean():.4f}")
    print(
        f"recipe ({chosen}): {metric} {paired(ours, theirs)}; "
        f"log loss {paired(target.loss(y, candidates[chosen]), losses)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=PATHS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", action="append", default=[])
    given = parser.parse_args()
    progress.to_stderr()
    main(on_real_data(given.recipe, given.folder, given.set))
