import csv

import numpy as np
from sklearn.datasets import load_digits

from ensemble.tasks.tables import demo as digits
from oof.data.images import list_images


def column(path):
    return dict(list(csv.reader(path.read_text().splitlines()))[1:])


def test_tags_are_true_and_no_digit_serves_two_parts(tmp_path, monkeypatch):
    compose, drawn = digits.compose, []
    monkeypatch.setattr(digits, "PICTURES", 200)
    monkeypatch.setattr(digits, "compose", lambda g, rng: drawn.append(g) or compose(g, rng))
    digits.write_data(tmp_path)
    train, test = column(tmp_path / "train.csv"), column(tmp_path / "test_truth.csv")
    assert list(list_images([tmp_path / "train"])) == list(train)
    assert list(list_images([tmp_path / "test"])) == list(
        column(tmp_path / "sample_submission.csv")
    )

    source, folds = load_digits(), column(tmp_path / "folds.csv")
    tag_of = {
        (image / 16).tobytes(): tag
        for image, tag in zip(source.images, np.take(digits.TAGS, source.target), strict=True)
    }
    part_of = {}
    for (name, tags), glyphs in zip((train | test).items(), drawn, strict=True):
        assert set(tags.split()) == {tag_of[glyph.tobytes()] for glyph in glyphs}
        for glyph in glyphs:
            assert part_of.setdefault(glyph.tobytes(), folds.get(name)) == folds.get(name)
