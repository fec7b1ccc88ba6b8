"""Each way of saving a table must give what the plain way gives."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit

from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof import OutfoldError
from oof.data.arrays import ArraySheet
from oof.data.names import locate
from oof.data.sheet import Sheet
from oof.models.imported import ImportedTable, guessed_keys
from oof.models.imported.reader import TableReader
from oof.tables.storage import read_vectors
from oof.targets import TARGETS, Truth
from tests.competition import Competition, read


def assert_same_table(c, **keys):
    c.recipe["base"]["a"] = keys
    job = open_job(Options(c.save()))
    plan, order = job.data.plans["a"], locate(c.ids, job.data.truth.ids)
    assert plan.labels == c.labels
    for stage, rows, frame in ((plan.oof, order, c.oof["a"]), (plan.test, ..., c.test["a"])):
        job.store.build(stage)
        values = read_vectors(job.store.folder(stage))[rows]
        np.testing.assert_allclose(values, frame.iloc[:, 1:], atol=1e-6, rtol=1e-6)
    return plan.folds[order]


def renamed(frame, names):
    return frame.set_axis(["id", *names], axis=1)


def values(frame):
    return frame.iloc[:, 1:].to_numpy()


FRAMES = {
    "shuffled": lambda f: f.sample(frac=1, random_state=0).iloc[:, ::-1],
    "numbered": lambda f: renamed(f, range(4)),
    "numbered from one": lambda f: renamed(f, [f"class_{n}" for n in range(1, 5)]),
    "extension": lambda f: f.assign(id=f.id + ".jpg").rename(columns={"id": "file"}),
    "index column": lambda f: f.rename(columns={"id": "image"}).reset_index(names=""),
    "ids as the index": lambda f: f.rename(columns={"id": ""}),
    "logits": lambda f: pd.concat([f.id, logit(f.iloc[:, 1:])], axis=1),
}


@pytest.mark.parametrize("layout", FRAMES)
def test_frames(competition, layout):
    c, change = competition, FRAMES[layout]
    assert_same_table(
        c, oof=c.write("o.csv", change(c.oof["a"])), test=c.write("t.csv", change(c.test["a"]))
    )


@pytest.mark.parametrize("spelling", ["pred_{name}", "pred {name}", "{name}_pred", "{number}"])
def test_the_truth_beside_the_predictions_is_never_taken(competition, spelling):
    c = competition
    names = [spelling.format(name=name, number=number) for number, name in enumerate(c.labels)]
    both = c.frame(c.ids, c.y).assign(fold=c.folds).merge(renamed(c.oof["a"], names))
    assert_same_table(c, oof=c.write("o.csv", both), test="test_a.csv")
    assert "the truth itself" in c.refusal("--set", "base.a.columns={label}")
    c.write("o.csv", c.frame(c.ids, c.y))
    assert "only the truth" in c.refusal()
    assert "the truth itself" in c.refusal("--set", "base.a.values=probabilities")


def test_shuffling_rows_and_columns_changes_nothing(tmp_path):
    plain, shuffled = Competition(tmp_path / "plain"), Competition(tmp_path / "shuffled")
    for name in ("train.csv", "oof_a.csv", "test_b.csv"):
        shuffled.write(name, FRAMES["shuffled"](read(shuffled.folder / name)))
    del plain.recipe["stack"], shuffled.recipe["stack"]
    assert plain.board() == shuffled.board()
    assert (
        plain.probabilities("--from", "stack") == shuffled.probabilities("--from", "stack")
    ).all()


def test_parquet_compression_and_a_file_per_fold(competition):
    c = competition
    pl.DataFrame(c.oof["a"].to_dict("list")).write_parquet(c.folder / "o.parquet")
    assert_same_table(c, oof="o.parquet", test=c.write("t.csv.zip", c.test["a"]))
    for fold, shift in enumerate((0.5, -0.5, 0, 0.2, -0.2)):
        c.write(f"o{fold}.csv.gz", c.oof["a"][c.folds == fold])
        p = values(c.test["a"])
        c.write(f"t{fold}.csv", c.frame(c.test_ids, p + shift * p * (1 - p))[:: (-1) ** fold])
    folds = assert_same_table(c, oof="o?.csv.gz", test="t?.csv")
    assert folds.tolist() == c.folds.tolist()
    c.write("t4.csv", c.test["a"][1:])
    assert "only some of the files have 'new0'" in c.refusal()


def test_arrays_need_their_order(competition):
    c, p = competition, values(competition.oof["a"])
    np.save(c.folder / "o.npy", p)
    np.save(c.folder / "t.npy", np.stack([values(c.test["a"])] * 5))
    assert_same_table(c, oof="o.npy", test="t.npy", order="train")
    del c.recipe["base"]["a"]["order"]
    assert "`order`" in c.refusal()

    c.write("own.csv", pd.DataFrame({"id": c.ids, "fold": c.folds})[::-1])
    np.save(c.folder / "o.npy", p[np.argsort(c.folds, kind="stable")])
    assert "probably misaligned" in c.messages("--set", "base.a.order=train")
    assert_same_table(c, oof="o.npy", test="t.npy", order="fold", folds="own.csv")
    for fold in range(5):
        np.save(c.folder / f"fold{fold + 8}.npy", p[c.folds == fold])
    c.recipe["folds"] = {"file": "own.csv"}
    assert_same_table(c, oof="fold*.npy", test="t.npy", order="fold")
    assert c.board()["a"]["status"] == "verified"


def test_arrays_with_ids(competition):
    c = competition
    oof, test, ids, test_ids = (
        values(c.oof["a"])[::-1],
        values(c.test["a"]),
        c.ids[::-1],
        c.test_ids,
    )
    np.savez(c.folder / "a.npz", oof=oof, test=test, ids=ids, test_ids=test_ids, y=c.y * 1.0)
    assert_same_table(c, oof="a.npz", test="a.npz")
    for name, array in {"o": oof, "t": test, "i": ids, "j": test_ids}.items():
        np.save(c.folder / name, array)
    assert_same_table(c, oof="o.npy", test="t.npy", ids="i.npy", test_ids="j.npy")


def test_a_saved_row_index_is_not_taken_for_integer_ids(tmp_path):
    c = Competition(tmp_path, first_ids=tuple(map(str, range(300))), test_rows=300)
    c.write("oof_a.csv", c.oof["a"][::-1].drop(columns="id").reset_index(drop=True), index=True)
    assert "`order`" in c.refusal()


def test_guesses_that_could_be_wrong_name_the_key(competition):
    c, a = competition, competition.oof["a"]
    two = renamed(a, [f"pred_{n}" for n in c.labels]).merge(
        renamed(c.oof["b"], [f"oof_{n}" for n in c.labels])
    )
    c.write("oof_a.csv", two)
    assert "`columns`" in c.refusal()
    assert_same_table(c, oof="oof_a.csv", test="test_a.csv", columns="pred_{label}")
    c.recipe["base"]["a"] = {"oof": "oof_a.csv", "test": "test_a.csv"}
    c.write("oof_a.csv", a.rename(columns={"road": "raod"}))
    assert "'raod'" in c.refusal()
    c.write("oof_a.csv", renamed(a.iloc[:, [0, 2, 1, 3, 4]], range(4)))
    assert "another order" in c.refusal()
    c.recipe["base"]["a"]["labels"] = ["road", "cloud", "tree", "water"]
    assert c.probabilities("--from", "a") == pytest.approx(values(c.test["a"]))


@pytest.mark.parametrize("name", ["o.pkl", "o.pth", "o.npy"])
def test_pickles_are_refused_with_a_way_to_convert_them(competition, name):
    with (competition.folder / name).open("wb") as file:
        np.save(file, np.array([{}]), allow_pickle=True)
    assert "if you trust the file" in competition.refusal("--set", f"base.a.oof={name}")


@pytest.mark.parametrize("names", [["pred"], ["0", "1"], ["prob_0", "prob_1"]])
def test_binary_predictions_in_one_or_two_columns(tmp_path, names):
    c = Competition(tmp_path, "binary", labels=("sick",))
    frames = (
        renamed(f.assign(no=1 - f.sick)[["id", "no", "sick"][:: 3 - len(names)]], names)
        for f in (c.oof["a"], c.test["a"])
    )
    oof, test = frames
    assert_same_table(c, oof=c.write("o.csv", oof.assign(sick=c.y)), test=c.write("t.csv", test))


def test_regression_predictions_beside_their_truth(tmp_path):
    c = Competition(tmp_path, "regression", labels=("age",))
    both = renamed(c.oof["a"], ["pred"]).assign(age=c.y)
    assert_same_table(c, oof=c.write("o.csv", both), test="test_a.csv")
    c.write("o.csv", both.drop(columns="pred"))
    assert "the truth itself" in c.refusal()


def test_columns_of_folds_are_averaged_unless_the_average_is_there(tmp_path):
    c = Competition(tmp_path, "binary", labels=("sick",))
    p = c.test["a"].sick
    folds = {f"m{n}": p + step * p * (1 - p) for n, step in enumerate((0.5, -0.2, -0.3))}
    frame = c.test["a"][["id"]].assign(**folds)
    assert_same_table(c, oof="oof_a.csv", test=c.write("t.csv", frame))
    assert_same_table(c, oof="oof_a.csv", test="t.csv", test_columns=list(folds))
    c.write("t.csv", frame.assign(m2=""))
    del c.recipe["base"]["a"]["test_columns"]
    assert "line 2, column 'm2': the cell is empty" in c.refusal()
    np.save(c.folder / "t.npy", values(frame))
    assert_same_table(c, oof="oof_a.csv", test="t.npy", order="train")
    c.write("t.csv", c.test["a"].assign(fold0=p / 2, fold1=p / 3))
    assert_same_table(c, oof="oof_a.csv", test="t.csv")


def test_a_binary_column_is_read_by_the_name_of_its_class(tmp_path):
    c = Competition(tmp_path, "binary", labels=("kind",))
    c.write("train.csv", pd.DataFrame({"id": c.ids, "kind": np.where(c.y[:, 0], "real", "fake")}))
    c.recipe["data"]["classes"] = ["fake", "real"]
    del c.recipe["data"]["sample_submission"]

    def write(name):
        for file, frame in (("o.csv", c.oof["a"]), ("t.csv", c.test["a"])):
            c.write(file, renamed(frame.assign(kind=1 - frame.kind), [name]))

    write("prob_fake")
    assert_same_table(c, oof="o.csv", test="t.csv")
    write("pred")
    assert 'labels = ["fake"]' in c.refusal()
    assert_same_table(c, oof="o.csv", test="t.csv", labels="fake")


def reader_of(tmp_path, task, labels, y, p, **keys):
    np.save(tmp_path / "o.npy", p)
    truth = Truth(list(map(str, range(len(y)))), labels, np.float32(y), TARGETS[task])
    return TableReader(ImportedTable(oof=tmp_path / "o.npy", order="train", **keys), truth, "id")


@pytest.mark.parametrize("classes", [12, 1200])
def test_numbered_classes_in_text_order(tmp_path, classes):
    random, labels = np.random.default_rng(0), tuple(map(str, range(classes)))
    y = np.eye(classes)[np.arange(max(240, classes)) % classes]
    z = 4 * y + 1.4 * random.normal(size=y.shape)
    assert reader_of(tmp_path, "multiclass", labels, y, z).read().labels == labels
    reader = reader_of(tmp_path, "multiclass", labels, y, z[:, np.argsort(labels)])
    with pytest.raises(OutfoldError, match="sorted as text"):
        reader.read()
    keys = guessed_keys(reader.settings, reader.truth, "id")
    assert keys == {"labels": sorted(labels), "values": "logits"}
    frame = pd.DataFrame(z[:, np.argsort(labels)][:, :12]).rename_axis("id")
    for header in (labels, sorted(labels)) if classes == 12 else ():
        frame.set_axis(header, axis=1).to_csv(tmp_path / "o.csv")
        reader.settings = ImportedTable(oof=tmp_path / "o.csv", **keys)
        assert reader.read().oof.values.argmax(1).tolist() == frame.to_numpy().argmax(1).tolist()


def test_an_outlier_does_not_make_a_table_the_truth(tmp_path):
    random = np.random.default_rng(0)
    y = np.r_[[[1e6]], 100 * np.exp(random.normal(size=(999, 1)))]
    p = np.r_[[[100]], y[1:] * np.exp(0.3 * random.normal(size=(999, 1)))]
    for truth, table in ((y, p), (y * (y > 600), p * (y > 600) + 0.01)):
        assert len(reader_of(tmp_path, "regression", ("y",), truth, table).read().oof.ids) == 1000


def test_rounded_zeros_are_predictions_and_unfilled_ones_are_not(tmp_path):
    random = np.random.default_rng(0)
    y = random.random((20_000, 1)) < 0.002
    p = expit(-9 + 3 * y + 1.3 * random.normal(size=y.shape))
    trained = np.arange(len(y))[:, None] < 8000
    common = random.random(y.shape) < (chance := expit(2 * random.normal(size=y.shape)))
    for truth, table, kept in ((y, p.round(2), 20_000), (y, p * trained, 8000)):
        assert len(reader_of(tmp_path, "binary", ("y",), truth, table).read().oof.ids) == kept
    table = np.maximum(chance.round(2), 0.01) * trained
    assert len(reader_of(tmp_path, "binary", ("y",), common, table).read().oof.ids) == 8000


def test_an_array_reads_as_the_frame_of_its_columns_does():
    array, rows = np.random.default_rng(0).normal(size=(6, 4)), np.array([4, 1])
    ids = pl.Series(list("abcdef"))
    frame = pl.DataFrame({str(n): column for n, column in enumerate(array.T)} | {"id": ids})
    lean, plain = ArraySheet.around("a", array, id=ids).take(rows), Sheet.of("a", frame).take(rows)
    assert (lean.columns, len(lean), lean.text("id")) == (plain.columns, 2, ["e", "b"])
    for names in (list("0123"), list("31"), ["id", "2"]):
        np.testing.assert_array_equal(lean.head(1).parse(names), plain.head(1).parse(names))


def test_a_hard_label_that_a_related_column_predicts_better_is_no_wrong_order(tmp_path):
    random, labels = np.random.default_rng(0), tuple("abcdef")
    y = random.random((2000, 6)) < 0.2
    z = 2 * y + random.normal(size=y.shape) - 1
    z[:, 0], z[:, 1] = z[:, 2] + random.normal(size=2000), z[:, 0]
    assert reader_of(tmp_path, "multilabel", labels, y, z).read().labels == labels
    with pytest.raises(OutfoldError, match="another order"):
        reader_of(tmp_path, "multilabel", labels, y, z[:, [0, 1, 2, 4, 3, 5]]).read()


P = np.random.default_rng(0).uniform(0.01, 0.99, 400)
MARKS = (np.random.default_rng(1).random(400) < P).astype(np.float32)[:, None]
NUMBERS = list(map(str, range(400)))
YES_OR_NO = Truth(NUMBERS, ("target",), MARKS, TARGETS["binary"], ("0", "1"))
AGES = Truth(NUMBERS, ("age",), 100 * P[:, None] + 5 * MARKS, TARGETS["regression"])
RARE = np.r_[np.zeros(300), P[300:].round(2)]


def read_side(tmp_path, side, truth, columns):
    pd.DataFrame({"id": NUMBERS, **columns}).to_csv(tmp_path / "t.csv", index=False)
    keys = {"check_oof": False} if side == "oof" else {"weight": 0.5}
    settings = ImportedTable(**{side: tmp_path / "t.csv"}, **keys)
    return getattr(TableReader(settings, truth, "id").read(), side).values


@pytest.mark.parametrize(
    ("side", "truth", "columns", "expected"),
    [
        ("oof", YES_OR_NO, {"target": MARKS[:, 0], "pred": RARE}, RARE),
        ("test", YES_OR_NO, {"target": RARE, "brightness": P}, RARE),
        ("oof", AGES, {"pred": (100 * P).round(), "brightness": P[::-1]}, (100 * P).round()),
        ("test", YES_OR_NO, {"fold0": P, "fold1": RARE, "pred_std": P / 9}, (P + RARE) / 2),
        ("test", YES_OR_NO, {"mean": P, "pred_std": P / 9}, P),
        ("test", AGES, {"age": 0, "pred_0": P, "pred_1": 3 * P}, 2 * P),
    ],
)
def test_the_predictions_are_told_from_other_columns(tmp_path, side, truth, columns, expected):
    np.testing.assert_allclose(read_side(tmp_path, side, truth, columns)[:, 0], expected, 1e-6)


@pytest.mark.parametrize("names", [("blue_jay", "Fish-Crow"), ("f0", "f1")])
def test_class_columns_in_other_spellings(tmp_path, names):
    birds = Truth(
        NUMBERS, ("Blue Jay", "Fish Crow"), np.c_[MARKS, 1 - MARKS], TARGETS["multiclass"]
    )
    found = read_side(tmp_path, "test", birds, {names[1]: 1 - P, names[0]: P})
    np.testing.assert_allclose(found, np.c_[P, 1 - P], 1e-6)


def test_the_oof_file_is_no_test_file(tmp_path):
    pd.DataFrame({"id": NUMBERS, "pred": P}).to_csv(file := tmp_path / "o.csv", index=False)
    with pytest.raises(OutfoldError, match="it holds the OOF predictions"):
        TableReader(ImportedTable(oof=file, test=file), YES_OR_NO, "id", NUMBERS[:100]).read()


def test_ids_that_were_read_as_numbers_match_while_they_stay_distinct():
    assert locate(["100", "7", "8.0", "9"], ["007", "008", "100"]).tolist() == [2, 0, 1, -1]
    assert locate(["7", "07"], ["007", "7"]).tolist() == [1, -1]
