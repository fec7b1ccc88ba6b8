"""Helper targets go through training, and reach neither a submission nor an export's output."""

import numpy as np
import polars as pl
import pytest
import tomli_w

from tests.competition import outfold


@pytest.mark.slow
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_only_the_target_is_submitted(tmp_path, monkeypatch, task):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).uniform(0, 3, 130)
    y = x.astype(int) if task == "multiclass" else np.exp(x)
    rows = pl.DataFrame({"id": range(130), "y": y, "x": x, "age": 30 * x, "sex": ["f", "m"] * 65})
    rows[:100].write_csv("train.csv")
    rows[100:].select("id", "x").write_csv("test.csv")
    rows[100:].select("id", "y").write_csv("sample.csv")
    data = {"task": task, "labels": "train.csv", "target": "y", "helper_targets": ["age", "sex"]}
    data |= {"metadata": "test.csv", "sample_submission": "sample.csv", "trusted_features": "x"}
    data |= {"transform": "log"} if task == "regression" else {"metric": "accuracy"}
    model = {"estimator": "lightgbm", "features": "x", "params": {"min_child_samples": 3}}
    recipe = {"data": data, "folds": {"k": 2}, "base": {"m": model}, "stack": {"learners": []}}
    (tmp_path / "r.toml").write_text(tomli_w.dumps(recipe))

    outfold("submit", "r.toml", "-o", "submitted.csv", "--jobs", "1")
    submitted = pl.read_csv("submitted.csv")
    assert submitted.columns == ["id", "y"]
    assert np.isclose(submitted["y"], y[100:], rtol=0.3).mean() > 0.85
    outfold("export", "r.toml", "-o", "model", "--jobs", "1")
    outfold("predict", "model", "--metadata", "test.csv", "--sample", "sample.csv", "-o", "new.csv")
    assert pl.read_csv("new.csv").equals(submitted)
    outfold("tables", "r.toml", "-o", "tables", "--jobs", "1")
    assert not any("helper" in file.read_text() for file in (tmp_path / "tables").rglob("*.csv"))
