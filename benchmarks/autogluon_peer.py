"""AutoGluon MultiModal on a photo set, in an environment of its own:

    python benchmarks/autogluon_peer.py DATA SET OUT

Writes OUT/SET.csv, the held-out probabilities, and OUT/SET.json, the seconds that they took.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from photo_sets import hold_out_a_third, read_set


def main(data, name, out):
    train, held_out = hold_out_a_third(read_set(Path(data).resolve(), name))
    start = time.perf_counter()
    from autogluon.multimodal import MultiModalPredictor

    with tempfile.TemporaryDirectory() as scratch:
        predictor = MultiModalPredictor(label="label", path=f"{scratch}/model")
        predictor.fit(train[["path", "label"]], presets="medium_quality")
        probabilities = predictor.predict_proba(held_out[["path"]])
    seconds = {"seconds": time.perf_counter() - start, "cpu_seconds": sum(os.times()[:4])}
    Path(out).mkdir(parents=True, exist_ok=True)
    probabilities.set_axis(held_out["id"]).to_csv(Path(out, f"{name}.csv"))
    Path(out, f"{name}.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
