"""Any harmless rewrite of the input files gives the same submission, and any harmful one a stop."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

import ensemble
from oof import OutfoldError
from oof.models.imported.reader import TableReader
from tests.competition import Competition, outfold, read, refusal

TASKS = ("binary", "multiclass", "multilabel", "regression")


def competition_of(folder, task):
    labels = ("score",) if task in ("binary", "regression") else ("cloud", "road", "tree")
    c = Competition(folder, task, labels, rows=200, test_rows=200)
    c.recipe["stack"] = {"learners": [], "choose": "mean"}
    return c


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """For each task, the work folder and the probabilities that the plain files give."""
    made = {task: competition_of(tmp_path_factory.mktemp(task), task) for task in TASKS}
    return {task: (c.folder / "outfold-work", c.probabilities()) for task, c in made.items()}


def with_values(frame, change):
    changed = change(frame.iloc[:, 1:])
    return pd.concat([frame.id, changed.set_axis(frame.index)], axis=1)


def as_logits(c, frame):
    link = {"regression": lambda p: p, "multiclass": lambda p: np.log(p) + 2}.get(c.task, logit)
    return with_values(frame, link)


def save_csv(c, name, frame):
    return c.write(f"{name}.csv", frame)


def save_semicolons(c, name, frame):
    options = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
    frame.to_csv(c.folder / f"{name}.csv", **options)
    return f"{name}.csv"


def save_parquet(c, name, frame):
    pl.DataFrame(frame.to_dict("list")).write_parquet(c.folder / f"{name}.parquet")
    return f"{name}.parquet"


# Of a frame whose first column is the id, to another.
VALUES = [lambda c, frame: frame, as_logits]
ROWS = [
    lambda frame: frame,
    lambda frame: frame.sample(frac=1, random_state=0),
    lambda frame: frame.assign(id=frame.id + ".png"),
    lambda frame: frame.assign(id="images/" + frame.id + ".jpg")[::-1],
]
COLUMNS = [
    lambda frame: frame,
    lambda frame: frame.iloc[:, ::-1],
    lambda frame: frame.rename(columns=str.upper),
    lambda frame: frame.set_index("id").add_prefix("pred_").reset_index(names="image_name"),
    lambda frame: frame.set_axis(["id", *range(frame.shape[1] - 1)], axis=1).rename(columns=str),
]


def column_per_fold(c, frame):
    folds = [frame.set_index("id").add_suffix(f"_fold{fold}") for fold in range(3)]
    return {"test": c.write("t.csv", pd.concat(folds, axis=1), index=True)}


def rows_per_fold(c, frame):
    return {"test": c.write("t.csv", pd.concat([frame.assign(fold=fold) for fold in range(3)]))}


def text_array(c, frame):
    np.savetxt(c.folder / "t.txt", frame.iloc[:, 1:])
    return {"test": "t.txt", "order": "train"}


def array_per_fold(c, frame):
    np.save(c.folder / "t.npy", np.squeeze([frame.iloc[:, 1:]] * 3))
    return {"test": "t.npy", "order": "train"}


layouts = st.tuples(
    *map(st.sampled_from, (VALUES, ROWS, COLUMNS, [save_csv, save_semicolons, save_parquet]))
)
fold_layouts = st.sampled_from([None, column_per_fold, rows_per_fold, text_array, array_per_fold])


def rewrite(c, table, side, layout):
    values, rows, columns, save = layout
    frame = columns(rows(values(c, getattr(c, side)[table])))
    c.recipe["base"][table][side] = save(c, f"{side}_of_{table}", frame)


@settings(max_examples=20)
@given(st.sampled_from(TASKS), layouts, layouts, layouts, fold_layouts, st.booleans())
def test_harmless_rewrites_give_the_same_submission(plain, task, one, two, three, folded, sort):
    # Were every OOF file reordered, nothing would tell the order of unnamed test columns.
    assume(not one[2] is three[2] is COLUMNS[1])
    work, expected = plain[task]
    with tempfile.TemporaryDirectory() as folder:
        c = competition_of(Path(folder), task)
        rewrite(c, "a", "oof", one)
        rewrite(c, "a", "test", two)
        rewrite(c, "b", "oof", three)
        if folded:
            c.recipe["base"]["b"] |= folded(c, c.test["b"])
        if sort:
            c.write("train.csv", read(c.folder / "train.csv").sort_values("id").iloc[:, ::-1])
        np.testing.assert_allclose(c.probabilities("--workdir", work), expected, atol=2e-5)


HARMFUL = {
    "shuffled rows": lambda p: p.sample(frac=1, random_state=0),
    "rows off by one": lambda p: p.iloc[np.roll(np.arange(len(p)), 1)],
    "zeros": lambda p: 0 * p,
    "half left at zero": lambda p: p.mul(np.arange(len(p)) % 2, axis=0),
    "the sample": lambda p: 0 * p + 0.5,
    "summed over folds": lambda p: 5 * p,
    "1 - p": lambda p: 1 - p,
    "a second activation": lambda p: (
        np.exp(p).div(np.exp(p).sum(axis=1), axis=0) if np.allclose(p.sum(axis=1), 1) else expit(p)
    ),
    "hard labels or their like": lambda p: 1.0 * (p > p.mean()),
    "ranks": lambda p: p.rank(pct=True),
}


@pytest.mark.parametrize("harm", HARMFUL)
@settings(max_examples=3)
@given(task=st.sampled_from(TASKS), layout=layouts)
def test_harmful_rewrites_stop(plain, harm, task, layout):
    if harm == "ranks":  # balanced probabilities are close to their own ranks
        task = "regression"
    with tempfile.TemporaryDirectory() as folder:
        c = competition_of(Path(folder), task)
        c.test["b"] = with_values(c.test["b"], HARMFUL[harm])
        rewrite(c, "b", "test", (VALUES[0], *layout[1:]))
        stop = c.refusal("--workdir", plain[task][0])
        assert "`check_test" in stop or "`test_values" in stop
        assert not (c.folder / "out.csv").exists()


def test_the_key_that_settles_a_stop_holds_for_an_export_too(tmp_path):
    c = competition_of(tmp_path, "regression")
    c.write("five.csv", with_values(c.test["b"], HARMFUL["summed over folds"]))
    predict = ["predict", tmp_path / "m", f"--table=a={tmp_path}/test_a.csv", "-o", tmp_path / "p"]
    predict.append(f"--table=b={tmp_path}/five.csv")
    outfold("export", c.save(), "-o", tmp_path / "m")
    assert "'b' are on another scale" in refusal(*predict)
    outfold(*predict, "--no-check-test")

    c.recipe["base"]["b"] |= {"test": "five.csv", "check_test": False}
    expected = c.submit()
    shutil.rmtree(tmp_path / "m")
    outfold("export", c.save(), "-o", tmp_path / "m")
    outfold(*predict)
    assert read(tmp_path / "p").equals(expected)


@pytest.mark.parametrize("logits", ["oof", "test"])
def test_a_row_gets_the_same_value_in_any_batch(tmp_path, logits):
    c = competition_of(tmp_path, "binary")
    del c.recipe["base"]["b"], c.recipe["stack"]["choose"]
    saved = {"oof": c.oof["a"], "test": c.test["a"]}
    saved[logits] = as_logits(c, saved[logits])
    c.write(f"{logits}_a.csv", saved[logits])
    expected = c.probabilities()[:, 0]
    outfold("export", c.save(), "-o", tmp_path / "m")
    model = ensemble.load(tmp_path / "m")
    ambiguous = np.flatnonzero(saved["test"].score.between(0, 1))
    for rows in (ambiguous[:1], ambiguous[:3], np.arange(49), np.arange(200)):
        batch = model.predict(tables={"a": saved["test"].iloc[rows]}, probabilities=True)
        np.testing.assert_allclose(batch["score"], expected[rows], atol=1e-6)


def test_rows_go_by_position_only_in_an_order_that_the_user_gave(tmp_path):
    c = competition_of(tmp_path, "binary")
    c.recipe["base"]["b"] |= array_per_fold(c, c.test["b"])
    expected = c.probabilities()
    outfold("export", c.save(), "-o", tmp_path / "m")
    model, tables = ensemble.load(tmp_path / "m"), {"a": c.test["a"], "b": tmp_path / "t.npy"}
    again = model.predict(tables=tables, ids=c.test_ids, probabilities=True)
    np.testing.assert_allclose(again["score"], expected[:, 0], atol=1e-6)
    (tmp_path / "images").mkdir()
    for id_ in c.test_ids:
        (tmp_path / "images" / f"{id_}.png").write_bytes(b"never opened")
    with pytest.raises(OutfoldError, match="--sample"):
        model.predict(tmp_path / "images", tables)
    del c.recipe["data"]["sample_submission"]
    assert "no file gives their order" in c.refusal()


def test_unchanged_files_are_not_read_again(competition, monkeypatch):
    c, reads, real = competition, [], TableReader.read
    monkeypatch.setattr(TableReader, "read", lambda self: reads.append(1) or real(self))
    c.write("oof_a.csv", pd.concat([c.oof["a"], c.oof["a"][:2].assign(id=["x", "y"])]))
    first = c.submit()
    assert len(reads) == 2
    assert "2 rows have no label" in c.messages()
    assert len(reads) == 2

    c.write("test_b.csv", c.test["b"][::-1])
    assert "up to date" in c.stale()
    assert len(reads) == 3
    work = c.folder / "outfold-work"
    for damaged in ("test/*/values.npy", "outlines/*.npz"):
        for file in work.glob(damaged):
            file.write_bytes(file.read_bytes()[:-9])
        assert c.submit().equals(first)
    c.write("train.csv", c.truth_frame(c.ids, c.y[:, [1, 0, 2, 3]]))
    assert "another order" in c.refusal()


def test_one_odd_fold_among_the_test_files_stops(tmp_path):
    c = competition_of(tmp_path, "binary")
    c.recipe["base"]["b"] |= {"test": "t.npy", "order": "train"}
    p = c.test["b"].score.to_numpy()
    for odd, cause in ((0 * p, "number 2 is the same"), (p[::-1], "number 2 is unlike")):
        np.save(tmp_path / "t.npy", [p, odd, p**1.1])
        assert cause in c.refusal()


def test_classes_may_trade_their_shares_only_in_named_columns(tmp_path):
    c = Competition(tmp_path, "multiclass", ("cloud", "road", "tree"), rows=400, test_rows=400)
    random, c.recipe["stack"] = np.random.default_rng(0), {"learners": []}
    y, new = (np.eye(3)[random.choice(3, 400, p=[0.7, 0.2, 0.1][::step])] for step in (1, -1))
    c.write("train.csv", c.truth_frame(c.ids, y))
    for name in "ab":
        c.write(f"oof_{name}.csv", c.frame(c.ids, 4 * y + random.normal(size=y.shape)))
        c.write(f"test_{name}.csv", c.frame(c.test_ids, 4 * new + random.normal(size=y.shape)))
    assert (c.submit().tags == "tree").mean() > 0.6
    for name in "ab":
        c.write(f"test_{name}.csv", COLUMNS[-1](read(tmp_path / f"test_{name}.csv")))
    assert "columns in another order" in c.refusal()


def test_an_export_asks_only_for_what_its_prediction_needs(tmp_path):
    c = competition_of(tmp_path, "binary")
    c.write("ages.csv", pd.DataFrame({"id": c.ids + c.test_ids, "age": np.arange(400) % 7}))
    c.recipe["data"]["metadata"] = "ages.csv"
    c.recipe["stack"] = {"learners": ["linear"], "features": ["age"], "choose": "b"}
    outfold("export", c.save(), "-o", tmp_path / "m")
    model = ensemble.load(tmp_path / "m")
    assert model.needed_tables == ["b"]
    predicted = model.predict(tables={"b": c.test["b"]}, ids=c.test_ids, probabilities=True)
    np.testing.assert_allclose(predicted["score"], c.test["b"].score, atol=1e-6)
    with pytest.raises(OutfoldError, match="'b'"):
        model.predict(tables={"a": c.test["a"]})


def test_a_test_table_may_repeat_an_id_only_as_the_sample_does(tmp_path):
    c = competition_of(tmp_path, "binary")
    expected, rows = c.submit(), [*range(100), 7, *range(100, 200)]
    c.write("test_a.csv", c.test["a"].iloc[rows])
    assert "'new7' is also on line" in c.refusal()
    c.write("sample.csv", read(tmp_path / "sample.csv").iloc[rows])
    c.recipe["base"]["b"] |= text_array(c, c.test["b"].iloc[rows])
    assert c.submit().equals(expected.iloc[rows].reset_index(drop=True))
