"""Recipes that mix kinds of base model, on real data.

python benchmarks/any_model.py houses [FOLDER]      against LightGBM on the same folds
python benchmarks/any_model.py ham10000 [FOLDER]    recipes/ham10000.toml, from `init` to `predict`
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import OUTFOLD, data_folder
from photo_sets import write_competition

RECIPES = Path(__file__).parent.parent / "recipes"
HOUSE_COLUMNS = ["bedrooms", "bathrooms", "area", "zipcode"]


def outfold(folder, *arguments):
    subprocess.run([*OUTFOLD, *map(str, arguments)], cwd=folder, check=True)


def houses(folder):
    from lightgbm import LGBMRegressor

    data = data_folder() / "houses"
    shutil.copy(RECIPES / "houses.toml", folder)
    paths = [
        "--set",
        f"data.labels={data / 'labels.csv'}",
        "--set",
        f"data.images={data / 'images'}",
    ]
    outfold(folder, "board", "houses.toml", *paths)
    outfold(folder, "tables", "houses.toml", *paths, "-o", "chosen")

    rows = pd.read_csv(data / "labels.csv").drop_duplicates("house_id").set_index("house_id")
    ours = pd.read_csv(folder / "chosen/oof.csv", index_col="id").loc[rows.index]
    x, y, peer = rows[HOUSE_COLUMNS], rows["price"], np.empty(len(rows))
    for fold in ours["fold"].unique():
        held_out = (ours["fold"] == fold).to_numpy()
        model = LGBMRegressor(verbose=-1).fit(x[~held_out], y[~held_out])
        peer[held_out] = model.predict(x[held_out])
    mine, theirs = (np.sqrt(np.square(p - y).mean()) for p in (ours["pred_price"], peer))
    print(
        f"RMSE on {len(y)} houses: outfold {mine:,.0f}, LightGBM {theirs:,.0f}: {mine / theirs:.3f}"
    )


def ham10000(folder):
    """A third of the lesions are the test set."""
    write_competition(data_folder(), "ham10000", folder, ["age", "sex", "localization"])

    # `init` finds [data] and [folds], and the shipped recipe gives the models.
    (folder / "recipe.toml").unlink(missing_ok=True)
    outfold(
        folder, "init", "train.csv", "--images", "train", "--target", "label", "--metric", "logloss"
    )
    found = (folder / "recipe.toml").read_text().partition("[base.")[0]
    models = "".join((RECIPES / "ham10000.toml").read_text().partition("[base.")[1:])
    (folder / "recipe.toml").write_text(found + models)
    shutil.copy(RECIPES / "skin_colour.py", folder)
    shutil.rmtree(folder / "model", ignore_errors=True)
    outfold(folder, "board", "recipe.toml")
    outfold(folder, "submit", "recipe.toml", "-o", "submission.csv")
    outfold(folder, "score", "submission.csv", "--truth", "truth.csv", "--metric", "logloss")
    outfold(folder, "export", "recipe.toml", "-o", "model")
    outfold(
        folder, "predict", "model", "--images", "test", "--metadata", "test.csv", "-o", "again.csv"
    )
    first, again = (pd.read_csv(folder / f, index_col=0) for f in ("submission.csv", "again.csv"))
    print(
        f"The export's probabilities differ by {(first - again).abs().max(axis=None):.1e} at most"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(sys.argv[2] if sys.argv[2:] else scratch)
        home.mkdir(exist_ok=True)
        {"houses": houses, "ham10000": ham10000}[sys.argv[1]](home)
