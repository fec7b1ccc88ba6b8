import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics as sk

from ensemble.cli import main
from tests.competition import Competition, flags, outfold, read, refusal

ONE = ("value",)
FORMATS = [
    ("multilabel", {}, "f2", 0.7),
    ("multilabel", {"per_label": True}, "macro_f1", 0.65),
    ("multilabel", {"per_label": True}, "auc", 0.75),
    ("multiclass", {}, "accuracy", 0.5),
    ("multiclass", {}, "qwk", 0.3),
    ("multiclass", {"per_label": True}, "logloss", -1),
    ("binary", {"labels": ONE}, "auc", 0.7),
    ("binary", {"labels": ONE}, "f1", 0.6),
    ("binary", {"labels": ONE}, "sklearn.metrics:average_precision_score", 0.7),
    ("regression", {"labels": ONE}, "rmse", -15),
    ("regression", {}, "mae", -12),
]


def score(c, metric, file="out.csv"):
    printed = outfold(
        "score", c.folder / file, "--truth", c.folder / "truth.csv", "--metric", metric
    )
    return float(printed.stdout.split()[-1])


@pytest.mark.parametrize(("task", "shape", "metric", "least"), FORMATS)
def test_each_format_from_init_to_score(tmp_path, task, shape, metric, least):
    c = Competition(tmp_path, task, test_rows=150, **shape)
    c.write("sample.csv", sample := read(tmp_path / "sample.csv")[::-1])
    files = (
        "--oof",
        tmp_path / "oof_*",
        "--test",
        tmp_path / "test_*",
        "--sample",
        tmp_path / "sample.csv",
    )
    outfold("init", tmp_path / "train.csv", *files, "--metric", metric, "-o", tmp_path / "r.toml")
    assert f'task = "{task}"' in (tmp_path / "r.toml").read_text()
    outfold("submit", tmp_path / "r.toml", "-o", tmp_path / "out.csv", "--set", "stack.learners=[]")
    submission = read(tmp_path / "out.csv")
    assert (list(submission), list(submission.id)) == (list(sample), list(sample.id))
    outfold("check", tmp_path / "out.csv", "--sample", tmp_path / "sample.csv")
    outfold(
        "check",
        tmp_path / "out.csv",
        "--sample",
        tmp_path / "sample.csv",
        "--labels",
        tmp_path / "train.csv",
    )
    assert np.sign(least) * score(c, metric) > least


def test_score_matches_scikit_learn(competition):
    c, truth = competition, flags(read(competition.folder / "truth.csv").tags)
    c.write("reversed.csv", (submission := c.submit())[::-1])
    expected = sk.fbeta_score(
        truth, flags(submission.tags), beta=2, average="samples", zero_division=0
    )
    assert score(c, "f2", "reversed.csv") == pytest.approx(expected, abs=1e-6)
    p = c.probabilities()
    assert score(c, "auc") == pytest.approx(sk.roc_auc_score(truth, p), abs=1e-6)
    assert "scores decisions" in refusal(
        "score", c.folder / "out.csv", "--truth", c.folder / "truth.csv", "--metric", "f2"
    )


def test_a_class_with_one_row_and_a_test_set_of_one_row(tmp_path):
    c = Competition(tmp_path, "multiclass", labels=("1", "2", "5"), test_rows=1)
    labels = read(tmp_path / "train.csv").replace({"2": "5"})
    labels.loc[0, "tags"] = "2"
    c.write("train.csv", labels)
    c.write("oof_a.csv", c.oof["a"].set_axis(["id", 0, 1, 2], axis=1))
    del c.recipe["stack"]
    assert c.submit().tags[0] in ("1", "5")
    assert list(c.submit("--probabilities", "--from", "stack")) == ["id", "1", "2", "5"]
    assert c.probabilities("--from", "stack").sum() == pytest.approx(1)


@pytest.mark.parametrize("metric", ["f2", "auc"])
def test_constant_labels(tmp_path, metric):
    c = Competition(tmp_path, per_label=True)
    c.write("train.csv", c.frame(c.ids, c.y).assign(cloud=0, road=1))
    c.recipe["stack"]["learners"] = ["lightgbm", "xgboost", "mlp", "sklearn.naive_bayes:GaussianNB"]
    c.recipe["data"]["metric"] = metric
    p = c.probabilities("--from", "stack")
    assert p[:, 0].max() < 0.2 < 0.8 < p[:, 1].min()
    assert all(entry["low"] <= entry["score"] <= entry["high"] for entry in c.board().values())


def problems(c, frame, *options):
    arguments = [
        "check",
        c.folder / c.write("bad.csv", frame),
        "--sample",
        c.folder / "sample.csv",
        *options,
    ]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 1
    return result.stdout


def test_check_lists_everything_at_once(tmp_path):
    c = Competition(tmp_path / "tags")
    bad = pd.DataFrame(
        {"id": ["odd", "new2", *c.test_ids[2:]], "tag": ["cloud raod", *["tree"] * 39]}
    )
    found = problems(c, bad, "--labels", c.folder / "train.csv")
    for part in (
        "header",
        "missing ids (2): 'new0', 'new1'",
        "extra ids (1): 'odd'",
        "repeated ids (1): 'new2'",
        "unknown tags (1): 'raod'",
    ):
        assert part in found
    c = Competition(tmp_path / "wide", per_label=True)
    c.test["a"].iloc[3, 1:3] = np.nan, 1.5
    found = problems(c, c.test["a"])
    assert "not a number (1), first on line 5, column 'cloud'" in found
    assert "range 0 to 1 (1), first on line 5, column 'road'" in found


def test_submit_refuses_what_it_cannot_write_and_spares_inputs(competition):
    c = competition
    before = (c.folder / "sample.csv").read_bytes()
    assert "is an input" in refusal("submit", c.save(), "-o", c.folder / "sample.csv")
    assert (c.folder / "sample.csv").read_bytes() == before
    assert "did you mean 'blend'" in c.refusal("--from", "blnd")
    c.write("test_b.csv", c.test["b"][1:])
    assert "test_b.csv: no row for 'new0'" in c.refusal()
    del c.recipe["base"]["b"]["test"]
    assert "'b' has no test predictions" in c.refusal()
    assert not (c.folder / "out.csv").exists()
