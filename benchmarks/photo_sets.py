"""Real photo sets with a third held out, as the same two files for outfold and for its peers."""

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
