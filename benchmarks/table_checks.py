"""The check of test tables against OOF tables, on real predictions cut into two sides.

python benchmarks/table_checks.py [SET...]
python benchmarks/table_checks.py cost

Counts the real shifts that it stops, which should be none, and the mistakes that it lets pass.
`cost` gives its share of the time of a `submit` of Planet's size, on simulated tables.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from common import OUTFOLD, data_folder, real_tables, timed, timed_process, write_competition
from scipy.special import expit, logit, softmax
from scipy.stats import rankdata

from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from ensemble.tasks.tables.table_checks import TableChecks
from oof.errors import OutfoldError
from oof.tables.in_sample import refuse_in_sample
from oof.tables.reference import OofReference
from oof.tables.sanity import refuse_truth, refuse_wrong_order
from oof.targets import TARGETS, Truth

SEED = 5
MOST_ROWS = 12_000
CSV_SETS = {"ranzcr": "multilabel", "planet": "multilabel", "siim": "multiclass"}


def load(name):
    """The task, (tables, rows, labels) predictions, the truth and any groups."""
    if name in CSV_SETS:
        real = real_tables(name)
        return CSV_SETS[name], np.array(list(real.values.values())), real.y, real.groups
    saved = np.load(data_folder() / "tables" / f"{name}.npz")
    task = json.loads((data_folder() / "tables" / f"{name}.json").read_text())["task"]
    values, y = saved["tables"].transpose(1, 0, 2), saved["y"]
    if task == "multiclass" and y.ndim == 1:
        y = np.eye(values.shape[2])[y.astype(int)]
    return task, values, y.reshape(len(y), -1), saved.get("groups")


def real_shifts(task, values, y, groups, random):
    """Test sides that must pass."""
    rows = np.arange(len(y))
    yield "other rows", values
    for size in (1, 3, 10, 20, 50, 200):
        yield "small batches", values[:, random.choice(rows, size, replace=False)]
    for _ in range(2):
        if task == "regression":
            odds = np.exp(random.choice([-2, 2]) * rankdata(y[:, 0]) / len(y))
        else:
            favour = random.dirichlet(np.ones(y.shape[1])) / np.maximum(y.sum(axis=0), 1)
            odds = y @ favour + 1 / len(y)
        yield "other class shares", values[:, random.choice(rows, len(y), p=odds / odds.sum())]
    key = y[:, y.std(axis=0).argmax()]
    for chosen in (key <= np.quantile(key, 0.1), key >= np.quantile(key[key > key.min()], 0.9)):
        yield "one class", values[:, chosen]
    if groups is not None:
        yield "one group", values[:, groups == Counter(groups.tolist()).most_common(1)[0][0]]
    # In place of a table's other folds: all tables, each given that table's distribution.
    ranks = values.argsort(axis=1).argsort(axis=1)[:4]
    others = [np.take_along_axis(own[None], ranks, 1).mean(axis=0) for own in np.sort(values, 1)]
    yield "fold averages", (values + 4 * np.array(others)) / 5
    yield "rounded", values.round(3)
    if task == "regression":
        yield "all moved alike", values + values.std(axis=1, keepdims=True)
        yield "all moved alike", values * 1.2
    else:
        activate = (lambda z: softmax(z, axis=2)) if task == "multiclass" else expit
        yield "all moved alike", activate(link(task, values) + 1)
        yield "all moved alike", activate(link(task, values) * 0.7)


def link(task, values):
    clipped = np.clip(values, 1e-7, 1 - 1e-7)
    return np.log(clipped) if task == "multiclass" else logit(clipped)


def mistakes(task, p, random):
    """Ways to save one test table wrongly."""
    yield "zeros", 0 * p
    yield "the sample file", 0 * p + 0.5
    yield "a fifth left at zero", p * (random.random((len(p), 1)) > 0.2)
    yield "ranks", rankdata(p, axis=0) / len(p)
    yield "shuffled rows", random.permutation(p)
    if p.shape[1] > 1:
        yield "reordered columns", np.roll(p, 1, axis=1)
        yield "two columns swapped", p[:, [1, 0, *range(2, p.shape[1])]]
    if task == "regression":
        yield "summed over folds", 5 * p
        yield "divided twice", p / 5
        yield "standardised", (p - p.mean(axis=0)) / p.std(axis=0)
        if p.min() > 0:
            yield "logs", np.log1p(p)
        return
    activate = (lambda z: softmax(z, axis=1)) if task == "multiclass" else expit
    yield "1 - p", 1 - p
    yield "second sigmoid", activate(p)
    yield "summed over folds", activate(5 * link(task, p))
    yield (
        "hard labels",
        1.0 * (p >= (p.max(axis=1, keepdims=True) if task == "multiclass" else 0.5)),
    )
    if task != "multiclass":
        yield "divided twice", p / 5


def stop(check, *arguments):
    try:
        check(*arguments)
    except OutfoldError as error:
        return str(error).partition(";")[0]
    return None


def trials(name, random):
    """Whether it should stop, the kind of test side, the number of tables, and the stop."""
    task, values, y, groups = load(name)
    order = random.permutation(len(y))[:MOST_ROWS]
    if groups is not None:
        order = order[np.argsort(groups[order], kind="stable")]
    oof, test = np.array_split(order, 2)
    labels = tuple(map(str, range(y.shape[1])))
    truth = Truth([], labels, y[oof].astype(np.float32), TARGETS[task])

    def named(side):
        return {f"m{n}": (labels, table.astype(np.float32)) for n, table in enumerate(side)}

    for table in values[:, oof].astype(np.float32):
        for check in (refuse_truth, refuse_wrong_order):
            yield False, "OOF side", 1, stop(check, "", table, truth.y, labels)
    for count in (1, 1, 2, 2, 3, 3, len(values)):
        some = values[random.choice(len(values), min(count, len(values)), replace=False)]
        yield False, "OOF side", count, stop(refuse_in_sample, named(some[:, oof]), truth)
        check = OofReference.of(named(some[:, oof]), truth).check
        test_groups = None if groups is None else groups[test]
        for kind, side in real_shifts(task, some[:, test], y[test], test_groups, random):
            yield False, kind, count, stop(check, named(side))
        for kind, wrong in mistakes(task, some[0, test], random) if count <= 3 else ():
            if not np.allclose(wrong, some[0, test]):  # some tables are hard labels already
                yield True, kind, count, stop(check, named([wrong, *some[1:, test]]))


def cost(folder):
    write_competition(folder)
    seconds, _ = timed_process([*OUTFOLD, "submit", folder / "recipe.toml", "-o", folder / "s.csv"])
    job = open_job(Options(folder / "recipe.toml"))

    def check():
        checks = TableChecks(job.recipe, job.data, job.store)
        checks.check_oof()
        checks.check_test()

    checking, _ = timed(check, 3)
    print(f"the checks take {checking:.3f} s, {checking / seconds:.1%} of a {seconds:.1f} s submit")


def count_stops(sets):
    tried, failed = Counter(), Counter()
    for name in sets:
        for wrong, kind, count, cause in trials(name, np.random.default_rng(SEED)):
            key = wrong, kind, count > 1
            tried[key] += 1
            failed[key] += wrong != bool(cause)
            if wrong != bool(cause) and (count > 1 or not wrong):
                print(f"{name}, {count} tables, {kind}: {cause or 'passed'}")
    for wrong, title in ((False, "Real shifts that passed"), (True, "Mistakes that were stopped")):
        print(f"\n{title:28}{'one table':>12}{'several':>12}")
        for kind in dict.fromkeys(kind for is_wrong, kind, _ in tried if is_wrong == wrong):
            keys = [(wrong, kind, several) for several in (False, True)]
            cells = (f"{tried[key] - failed[key]} of {tried[key]}" for key in keys)
            print(f"  {kind:26}" + "".join(f"{cell:>12}" for cell in cells))


if __name__ == "__main__":
    if sys.argv[1:] == ["cost"]:
        with tempfile.TemporaryDirectory() as scratch:
            cost(Path(scratch))
    else:
        arrays = (file.stem for file in sorted(data_folder().glob("tables/*.npz")))
        count_stops(sys.argv[1:] or [*arrays, *CSV_SETS])
