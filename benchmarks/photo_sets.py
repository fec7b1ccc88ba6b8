"""Real photo sets with a third held out, as the same two files for outfold and for its peers."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd


def read_set(data, name):
    """A row per image: its id, path, label and group."""
    if name == "ham10000":
        labels = pd.read_csv(data / name / "labels.csv")
        paths = [data / name / "images" / f"{id_}.jpg" for id_ in labels["image_id"]]
        label, group = labels["dx"], labels["lesion_id"]
    else:
        paths = sorted((data / name).glob("*/*.jpg"))
        label, group = [path.parent.name for path in paths], [path.stem for path in paths]
    ids = [path.stem for path in paths]
    return pd.DataFrame({"id": ids, "path": list(map(str, paths)), "label": label, "group": group})


def hold_out_a_third(rows):
    """The training rows and the held-out rows. Groups stay whole."""
    groups = np.unique(rows["group"].to_numpy(str))
    held_out = rows["group"].isin(np.random.default_rng(0).permutation(groups)[::3])
    return rows[~held_out], rows[held_out]


def write_competition(data, name, folder, metadata=()):
    """train/, train.csv, test/ and truth.csv in `folder`, and test.csv if there is metadata."""
    for side, rows in zip(("train", "test"), hold_out_a_third(read_set(data, name)), strict=True):
        (folder / side).mkdir(parents=True, exist_ok=True)
        for path in rows["path"]:
            shutil.copyfile(path, folder / side / Path(path).name)
        frame = rows.set_index("id")[["label"]]
        if name == "ham10000":
            columns = ["lesion_id"] * (side == "train") + list(metadata)
            frame = frame.join(pd.read_csv(data / name / "labels.csv", index_col=1)[columns])
        if side == "train":
            frame.to_csv(folder / "train.csv")
        else:
            frame[["label"]].to_csv(folder / "truth.csv")
            if metadata:
                frame[list(metadata)].to_csv(folder / "test.csv")
