"""Inputs that look fine, and could give a wrong result without a word."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import ensemble
from ensemble.commands.checking import check_file
from oof import OutfoldError
from oof.data.mask_files import read_mask, read_probabilities
from tests.competition import Competition, outfold, read, refusal, simulate

NUMBERS = tuple(map(str, range(300)))


def test_rounded_smoothed_or_corrected_truth_is_still_the_truth(tmp_path):
    c = Competition(tmp_path / "values", "regression", labels=("age",))
    c.write("oof_a.csv", c.frame(c.ids, np.vstack([[0], c.y[1:].round(2)])))
    assert "the truth itself" in c.refusal()
    c = Competition(tmp_path / "flags", "binary", labels=("sick",))
    clean = c.board()
    c.write("oof_a.csv", c.frame(c.ids, 0.05 + 0.9 * c.y).assign(p=c.oof["a"].sick))
    assert c.board() == clean


def test_test_rows_never_take_the_features_of_training_rows_with_their_ids(tmp_path):
    c = Competition(tmp_path, "regression", labels=("age",), first_ids=NUMBERS, test_rows=300)
    truth = read(tmp_path / "truth.csv").age.astype(float)
    c.write("train.csv", c.frame(c.ids, c.y).assign(hint=c.y))
    c.recipe["data"]["metadata"] = c.write(
        "hints.csv", pd.DataFrame({"id": NUMBERS, "hint": truth})
    )
    c.recipe["data"]["trusted_features"] = ["hint"]
    c.recipe["stack"] |= {"features": ["hint"], "linear": {"alpha": 0.01}}
    assert np.abs(c.probabilities()[:, 0] - truth).mean() < 0.5


def test_a_given_weight_holds_unless_one_table_is_asked_for(competition):
    c = competition
    del c.recipe["base"]["b"]
    c.recipe["base"]["public"] = {"test": "test_b.csv", "weight": 0.5}
    a, b = (c.test[name].iloc[:, 1:].to_numpy() for name in "ab")
    np.testing.assert_allclose(c.probabilities("--from", "mean"), (a + b) / 2, atol=1e-6)
    np.testing.assert_allclose(c.probabilities("--from", "a"), a, atol=1e-6)


def test_decisions_and_spreads_beside_the_probabilities_are_not_taken(competition):
    c, test = competition, competition.test["a"].set_index("id")
    c.write("test_a.csv", test.join(test.round().add_prefix("pred_")), index=True)
    np.testing.assert_allclose(c.probabilities("--from", "a"), test, atol=1e-6)
    c.write("test_a.csv", test.join((test / 9).add_suffix("_std")), index=True)
    np.testing.assert_allclose(c.probabilities("--from", "a"), test, atol=1e-6)
    c.write("test_a.csv", test.join((test / 9).add_suffix("_old")), index=True)
    assert "`test_columns`" in c.refusal()


def test_a_lone_test_array_beside_reordered_oof_columns_needs_its_order(competition):
    c, order = competition, list(competition.labels[::-1])
    c.write("oof_a.csv", c.oof["a"][["id", *order]])
    np.save(c.folder / "t.npy", c.test["a"][order])
    c.recipe["base"] = {"a": {"oof": "oof_a.csv", "test": "t.npy", "order": "train"}}
    assert "list the order of these in the table's `labels`" in c.refusal()
    c.recipe["base"]["a"]["labels"] = order
    np.testing.assert_allclose(c.probabilities("--from", "a"), c.test["a"].iloc[:, 1:], atol=1e-6)


def test_a_foreign_table_lends_nothing_to_a_specialist(competition):
    c = competition
    c.write("oof_a.csv", c.oof["a"].assign(fold=c.folds))
    c.write("oof_b.csv", c.oof["b"][["id", "road"]])
    before = c.board()["stack"]["loss"]
    leaky = expit(2 * c.y - 1 + np.random.default_rng(0).normal(size=c.y.shape))
    c.recipe["base"]["theirs"] = {
        "oof": c.write("c.csv", c.frame(c.ids, leaky).assign(fold=np.arange(300) % 4))
    }
    assert c.board()["stack"]["loss"] == before


def test_rows_that_were_never_filled_are_left_out(competition):
    c = competition
    for name in "ab":
        np.save(c.folder / name, c.oof[name].iloc[:, 1:].to_numpy() * (c.folds < 3)[:, None])
        c.recipe["base"][name] |= {"oof": f"{name}.npy", "order": "train"}
    assert "180 of 300 rows" in c.messages()


def test_settings_are_never_ignored(competition):
    c = competition
    c.write("oof_a.csv", c.oof["a"].assign(fold=np.arange(300) % 4))
    c.recipe["stack"]["settings"] = {"linear": {"alpha": 5}}
    c.submit()
    assert "learners" in c.stale("--set", "stack.linear.alpha=1")
    assert "holds 4 folds" in c.refusal("--set", "folds.k=5")
    assert "fits the pattern" in c.refusal("--set", "base.a.test=o*t.csv")


@pytest.mark.parametrize(
    ("truth", "given", "metric", "expected"),
    [
        (["0", "1", "2", "2"], ["0.0", "1.0", "2.0", "1.0"], "accuracy", 0.75),
        (
            ["rust", "leaf rust", "well", "well"],
            ["rust", "rust", "well", "well"],
            "macro_f1",
            5 / 9,
        ),
        (["120000001.5", "120000003"], ["120000001.5", "120000003"], "rmse", 0),
        ([str(7 * n) for n in range(50)], [str(7 * n) for n in range(50)], "accuracy", 1),
    ],
)
def test_scores_of_awkward_columns(tmp_path, truth, given, metric, expected):
    for name, cells in (("t.csv", truth), ("s.csv", given)):
        pd.DataFrame({"id": range(len(cells)), "y": cells}).to_csv(tmp_path / name, index=False)
    printed = outfold(
        "score", tmp_path / "s.csv", "--truth", tmp_path / "t.csv", "--metric", metric
    )
    assert float(printed.stdout.split()[-1]) == pytest.approx(expected, abs=1e-6)


def test_auc_is_of_the_columns_as_they_are(tmp_path):
    c = Competition(tmp_path, "multiclass", per_label=True)
    p = c.oof["a"].iloc[:, 1:].to_numpy() * np.random.default_rng(0).random((300, 1))
    file = tmp_path / c.write("s.csv", c.frame(c.ids, p))
    printed = outfold("score", file, "--truth", tmp_path / "train.csv", "--metric", "auc").stdout
    assert float(printed.split()[-1]) == pytest.approx(roc_auc_score(c.y, p), abs=1e-6)


def test_init_keeps_every_label_finds_the_id_and_joins_numbered_folds(tmp_path):
    c = Competition(tmp_path, labels=("predator", "prey", "plant"), per_label=True)
    labels = read(tmp_path / "train.csv").rename(columns={"id": "image_id"})
    c.write(
        "train.csv", pd.concat([pd.Series(np.arange(300) // 3, name="patient_id"), labels], axis=1)
    )
    for fold in range(5):
        c.write(f"mine_oof{fold}.csv", c.oof["a"][c.folds == fold])
        c.write(f"mine_test{fold}.csv", c.test["a"])
    globs = ("--oof", tmp_path / "mine_oof*", "--test", tmp_path / "mine_test*")
    text = outfold("init", tmp_path / "train.csv", *globs, "-o", tmp_path / "r.toml").stdout
    assert text.count("[base.") == 1
    assert all(part in text for part in ('"predator"', 'id = "image_id"', 'group = "patient_id"'))


def test_predict_averages_a_tables_files(competition):
    c = competition
    c.recipe["base"]["a"]["test"] = ["test_a.csv", "test_b.csv"]
    expected = c.submit("--probabilities")
    outfold("export", c.save(), "-o", c.folder / "m")
    tables = [f"--table={name}={c.folder}/test_{file}.csv" for name, file in ("aa", "ab", "bb")]
    outfold("predict", c.folder / "m", *tables, "--probabilities", "-o", c.folder / "p.csv")
    assert read(c.folder / "p.csv").equals(expected)
    frames = {name: frame.rename(columns={"id": "image"}) for name, frame in c.test.items()}
    assert ensemble.load(c.folder / "m").predict(tables=frames)["id"].to_list() == c.test_ids


def test_a_metric_that_compares_decisions_gets_them(competition):
    c = competition
    code = (
        "def right(y, p):\n    return (y == p).mean()\ndef broken(y, p):\n    return float('nan')\n"
    )
    (c.folder / "comparing.py").write_text(code)
    assert c.board("--set", "data.metric=comparing:right")["mean"]["score"] > 0.7
    assert "nan" in refusal("board", c.save(), "--set", "data.metric=comparing:broken")


def test_a_notebooks_series_join_on_their_index_and_id_columns_must_agree():
    y, tables = simulate()
    index, stacker = [f"r{row}" for row in range(400)], ensemble.Stacker(learners=[])
    groups = pd.Series(np.arange(400) // 4, index).sample(frac=1, random_state=0)
    stacker.fit({"a": tables[0]}, pd.DataFrame(y, index), groups=groups)
    assert not np.ptp(stacker.folds_.reshape(100, 4), axis=1).any()
    a, b = (pd.DataFrame(table).assign(id=index) for table in tables)
    with pytest.raises(OutfoldError, match="another order"):
        stacker.fit({"a": a, "b": b[::-1].reset_index(drop=True)}, y)


def test_classes_and_grades_in_a_notebook():
    y, (p, _) = simulate("multiclass", labels=12)
    names = np.unique([f"c{number}" for number in range(12)])
    assert (
        ensemble.Stacker(learners=[]).fit({"a": p}, names[y.argmax(axis=1)]).classes_ == names
    ).all()
    assert (
        ensemble.Stacker(learners=[]).fit({"a": p @ np.arange(12)}, y.argmax(axis=1)).board_.metric
        == "rmse"
    )
    assert ensemble.search_thresholds(y[:, 0] + 1, p[:, 0]) == ensemble.search_thresholds(
        y[:, 0], p[:, 0]
    )


def test_test_ids_that_repeat_training_ids_need_their_own_folder(tmp_path):
    c = Competition(tmp_path, rows=10, test_rows=10, first_ids=NUMBERS[:10])
    for id_ in c.ids:
        Image.new("RGB", (8, 8)).save(tmp_path / f"{id_}.png")
    c.recipe["data"]["images"] = "."
    c.recipe["base"] = {"net": {"network": "tiny_vgg"}}
    assert "[data] test_images" in c.refusal()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_learner_that_diverges_is_refused(competition):
    competition.recipe["stack"] = {"learners": ["mlp"], "mlp": {"learning_rate": 1e9}}
    assert "diverged" in competition.refusal()


def test_masks_that_could_be_read_two_ways_are_refused(tmp_path):
    mask = np.zeros((20, 20), np.uint8)
    mask[:10, :10], mask[19, :3] = 1, 255
    Image.fromarray(mask).save(tmp_path / "ignore.png")
    with pytest.raises(OutfoldError, match="two values"):
        read_mask(tmp_path / "ignore.png")
    both = np.full((20, 20, 2), (0.1, 0.9), np.float32)
    tifffile.imwrite(tmp_path / "both.tif", both, photometric="minisblack", planarconfig="contig")
    with pytest.raises(OutfoldError, match="two bands"):
        read_probabilities(tmp_path / "both.tif")


def test_check_takes_the_number_of_days_from_the_sample(tmp_path):
    (tmp_path / "sample.csv").write_text("setId,day\n1,1 2 3 4 5\n2,1 2 3 4 5\n")
    (tmp_path / "short.csv").write_text("setId,day\n1,1 2 3 4\n2,4 3 2 1\n")
    (problem,) = check_file(tmp_path / "short.csv", tmp_path / "sample.csv")
    assert "days 1 to 5" in problem
