"""The test side is held to the OOF side: mistakes stop, and real shifts pass."""

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from oof import OutfoldError
from oof.tables.in_sample import refuse_in_sample
from oof.tables.reference import OofReference
from oof.targets import TARGETS, Truth

ROWS = 1500
TASKS = ("binary", "multilabel", "multiclass", "regression")


class Sides:
    """Simulated tables with unequal classes, cut into an OOF side and a test side."""

    def __init__(self, task, tables=3, labels=4, seed=0):
        self.task, self.random = task, np.random.default_rng(seed)
        shape = 2 * ROWS, 1 if task in ("binary", "regression") else labels
        self.signal = 2 * self.random.normal(size=shape) - np.linspace(3, 0, shape[1])
        if task == "multiclass":
            y = np.eye(labels)[(self.signal + self.random.gumbel(size=shape)).argmax(axis=1)]
        elif task == "regression":
            y = self.activate(self.signal + self.random.normal(size=shape))
        else:
            y = self.random.random(shape) < expit(self.signal)
        self.labels, self.y = tuple(f"l{n}" for n in range(shape[1])), y.astype(np.float32)
        values = [self.table() for _ in range(tables)]
        self.oof, self.test = [p[:ROWS] for p in values], [p[ROWS:] for p in values]
        self.truth = Truth([], self.labels, self.y[:ROWS], TARGETS[task])

    def activate(self, z):
        if self.task == "regression":
            return 65 + 5 * z
        return softmax(z, axis=1) if self.task == "multiclass" else expit(z)

    def link(self, p):
        return np.log(p) if self.task == "multiclass" else logit(p)

    def table(self):
        return self.activate(self.signal + self.random.normal(size=self.signal.shape))

    def named(self, tables):
        return {name: (self.labels, p) for name, p in zip("abcdef", tables, strict=False)}

    def reference(self):
        return OofReference.of(self.named(self.oof), self.truth)

    def check(self, test, **options):
        self.reference().check(self.named(test), **options)


def holes(s, p):
    return p * (np.arange(len(p)) % 5 > 0)[:, None]


def hard(s, p):
    return 1.0 * (p >= (p.max(axis=1, keepdims=True) if s.task == "multiclass" else 0.5))


# Each mistake: the tasks that it harms, what it does, and the words of its stop.
PROBABILISTIC, SIGMOID, WIDE = TASKS[:3], TASKS[:2], TASKS[1:3]
MISTAKES = {
    "zeros": (TASKS, lambda s, p: 0 * p, "zero in 100%|same in every row"),
    "holes": (TASKS, holes, "zero in 20%"),
    "sample": (TASKS, lambda s, p: 0 * p + 0.25, "same in every row"),
    "ranks": (TASKS, lambda s, p: rankdata(p, axis=0) / len(p), "ranks"),
    "hard": (PROBABILISTIC, hard, "hard 0/1"),
    "inverted": (PROBABILISTIC, lambda s, p: 1 - p, "1 - p"),
    "squashed": (PROBABILISTIC, lambda s, p: s.activate(p), "twice"),
    "summed logits": (PROBABILISTIC, lambda s, p: s.activate(5 * s.link(p)), "summed over"),
    "divided": (SIGMOID, lambda s, p: p / 5, "divided by"),
    "columns": (WIDE, lambda s, p: p[:, ::-1], "another order"),
    "an empty column": (WIDE, lambda s, p: p * [1, 1, 1, 0], "never filled in"),
    "logits left at zero": (
        PROBABILISTIC,
        lambda s, p: s.activate(holes(s, s.link(p))),
        "never filled in",
    ),
    "sigmoid": (["multiclass"], lambda s, p: expit(s.link(p) + 3), "add up to"),
    "two summed": (["regression"], lambda s, p: 2 * p, "times 2"),
    "negated": (["regression"], lambda s, p: -p, "negated"),
    "summed": (["regression"], lambda s, p: 5 * p, "another scale"),
    "logs": (["regression"], lambda s, p: np.log1p(p), "another scale"),
    "standardised": (["regression"], lambda s, p: (p - p.mean()) / p.std(), "scale|standardised"),
}


@pytest.mark.parametrize(
    ("task", "mistake"), [(task, name) for name, how in MISTAKES.items() for task in how[0]]
)
def test_a_mistake_is_named_in_one_table_of_three_and_in_all_of_them(task, mistake):
    s, (_, rewrite, cause) = Sides(task), MISTAKES[mistake]
    a, b, c = s.test
    with pytest.raises(OutfoldError, match=f"'b' .*({cause}).*`check_test = false`"):
        s.check([a, rewrite(s, b), c])
    for tables in ([a], s.test):
        with pytest.raises(OutfoldError, match=cause):
            s.check([rewrite(s, p) for p in tables])
    s.check([a, rewrite(s, b), c], trusted=["b"])


@pytest.mark.parametrize("task", TASKS)
def test_what_only_the_other_tables_can_show(task):
    s = Sides(task)
    a, b, c = s.test
    with pytest.raises(OutfoldError, match=r"'b' .*another order"):
        s.check([a, np.roll(b, 1, axis=0), c])
    with pytest.raises(OutfoldError, match=r"'c' are a copy of those of 'a'"):
        s.check([a, b, a])
    with pytest.raises(OutfoldError, match=r"'b' .*(scale|summed|times)"):
        s.check([a, 0.8 * b if task == "regression" else s.activate(3 * s.link(b)), c])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("tables", [1, 3])
def test_real_shifts_pass(task, tables):
    s = Sides(task, tables)
    first, check = s.y[ROWS:, 0], s.reference().check
    odds = 1 + 5 * (first > np.median(first))
    selections = [
        s.random.choice(ROWS, ROWS, p=odds / odds.sum()),
        np.argsort(first)[:100],
        np.argsort(first)[-30:],
        *(s.random.choice(ROWS, size) for size in (1, 2, 10, 10, 12, 15, 20, 30, 49, 50, 200)),
    ]
    for rows in selections:
        check(s.named([p[rows] for p in s.test]))
    check(s.named([np.mean([s.table()[ROWS:] for _ in range(5)], axis=0) for _ in s.test]))
    check(s.named([p.round(3) for p in s.test]))
    for moved in (s.signal + 1.5, s.signal - 1.5, s.signal * 0.6):
        s.signal = moved
        check(s.named([s.table()[ROWS:] for _ in s.test]))


def test_reordered_columns_among_thousands_of_classes():
    random, rows, classes = np.random.default_rng(0), 400, 1200
    y = np.eye(classes, dtype=np.float32)[random.integers(classes, size=2 * rows)]
    a, b = (softmax(6 * y + random.normal(size=y.shape), axis=1) for _ in "ab")
    labels = tuple(map(str, range(classes)))
    truth = Truth([], labels, y[:rows], TARGETS["multiclass"])
    check = OofReference.of({"a": (labels, a[:rows]), "b": (labels, b[:rows])}, truth).check
    check({"a": (labels, a[rows:]), "b": (labels, b[rows:])})
    with pytest.raises(OutfoldError, match="another order"):
        check({"a": (labels, a[rows:]), "b": (labels, b[rows:, np.argsort(labels)])})


def test_a_table_of_some_labels_and_a_table_with_no_oof_side():
    s = Sides("multilabel")
    oof, test = s.named(s.oof[:2]), s.named(s.test)
    oof["b"], test["b"] = (("l2",), s.oof[1][:, 2:3]), (("l2",), s.test[1][:, 2:3])
    check = OofReference.of(oof, s.truth).check
    check(test)
    for name, wrong in (("b", (("l2",), s.test[1][:, 1:2])), ("c", (s.labels, s.test[2][::-1]))):
        with pytest.raises(OutfoldError, match=f"'{name}'"):
            check(test | {name: wrong}, trained=["a"])


def test_a_saved_reference_checks_any_of_its_tables(tmp_path):
    s = Sides("binary")
    assert OofReference.load(tmp_path) is None
    s.reference().save(tmp_path)
    check, test = OofReference.load(tmp_path).check, s.named(s.test)
    check({"c": test["c"]})
    with pytest.raises(OutfoldError, match="another order"):
        check({"c": test["c"], "a": (s.labels, s.test[0][::-1])})


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_table_fitted_on_its_own_rows(task):
    s = Sides(task, tables=2)
    x = s.signal + 2.5 * s.random.normal(size=(2 * ROWS, 2))
    kind = RandomForestClassifier if task == "binary" else RandomForestRegressor
    x = np.c_[x, s.random.normal(size=(2 * ROWS, 4))]
    forest = kind(20, max_features=2, random_state=0).fit(x[:ROWS], s.y[:ROWS, 0])
    p = forest.predict_proba(x)[:, 1:] if task == "binary" else forest.predict(x)[:, None]
    if task == "regression":  # beside tables that know as little as it does
        s.oof, s.test = np.split(np.array([s.activate(x[:, n, None] / 2.5) for n in (0, 1)]), 2, 1)
    s.oof, s.test = [*s.oof, p[:ROWS]], [*s.test, p[ROWS:]]
    with pytest.raises(OutfoldError, match=r"'c' .*fitted on its own rows"):
        s.check(s.test)
    if task == "binary":
        with pytest.raises(OutfoldError, match=r"'c' looks fitted on its own rows.*`check_oof"):
            refuse_in_sample(s.named(s.oof), s.truth)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_table_that_is_really_far_ahead_passes(task):
    s = Sides(task, tables=2)
    noise = s.random.normal(size=s.y.shape)
    p = expit(4 * (2 * s.y - 1) + noise) if task == "binary" else s.y + noise
    s.oof, s.test = [*s.oof, p[:ROWS]], [*s.test, p[ROWS:]]
    refuse_in_sample(s.named(s.oof), s.truth)
    s.check(s.test)
    s.check([table[np.argsort(s.y[ROWS:, 0])[: ROWS // 2]] for table in s.test])
