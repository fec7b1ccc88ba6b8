from fractions import Fraction
from itertools import groupby

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from ensemble.cli import main
from ensemble.tasks import TASKS
from oof.data.files import read_sheet
from oof.data.mask_files import read_mask
from oof.data.masks import Masks
from oof.data.run_length import BadCode, decode, encode, shared_area, spans
from oof.errors import OutfoldError
from oof.metrics.masks import dice, iou, salt_iou
from oof.targets.segmentation import Segmentation
from tests.competition import outfold, read, refusal

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=9)
MASK = np.array([[0, 1, 1], [0, 0, 1]], bool)


def slow_encode(mask):
    pixels = [mask[row, column] for column in range(mask.shape[1]) for row in range(len(mask))]
    runs = [list(run) for on, run in groupby(enumerate(pixels, 1), lambda p: p[1]) if on]
    return " ".join(f"{run[0][0]} {len(run)}" for run in runs)


def codes_file(path, *codes, column="rle_mask"):
    rows = (f"i{row},{code}\n" for row, code in enumerate(codes))
    path.write_text(f"id,{column}\n{''.join(rows)}")
    return path


def test_codes_run_down_the_columns_from_one():
    assert encode(MASK) == "3 1 5 2"
    assert np.array_equal(decode("3 1 5 2", (2, 3)), MASK)


@given(arrays(bool, SHAPES))
@example(np.zeros((3, 5), bool))
@example(np.ones((5, 3), bool))
@example(np.ones((1, 1), bool))
@example(np.zeros((1, 1), bool))
@example(np.arange(12).reshape(3, 4) == 0)
@example(np.arange(12).reshape(3, 4) == 11)
def test_round_trip(mask):
    assert encode(mask) == slow_encode(mask)
    assert np.array_equal(decode(encode(mask), mask.shape), mask)


@given(SHAPES.flatmap(lambda shape: arrays(bool, (2, *shape))))
def test_shared_area_counts_the_pixels_in_both(pair):
    assert shared_area(*(spans(encode(mask)) for mask in pair)) == pair.all(axis=0).sum()


def test_runs_may_touch():
    assert encode(decode(" 1 2  3 1 ", (2, 2))) == "1 3"


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("1 3 3 1", "overlap"),
        ("4 1 1 2", "out of order"),
        ("6 2", "out of bounds"),
        ("0 2", "out of bounds"),
        ("1 0", "length 0"),
        ("1 2 4", "without a length"),
        ("1 -2", "whole numbers"),
        ("1.0 2", "whole numbers"),
        ("1 " + "9" * 30, "whole numbers"),
    ],
)
def test_bad_codes_are_refused(code, fault):
    with pytest.raises(BadCode, match=fault):
        decode(code, (2, 3))


@given(st.integers(0, 60), st.integers(0, 20), st.integers(0, 20))
@example(0, 0, 0)
@example(0, 1, 0)
@example(1, 1, 0)
@example(11, 4, 5)
@example(19, 0, 1)
def test_metrics_match_exact_fractions(shared, missed, false):
    counts = np.array([shared + missed]), np.array([shared + false]), np.array([shared])
    exact = Fraction(shared, union) if (union := shared + missed + false) else 1
    assert salt_iou(*counts) == sum(exact > Fraction(step, 20) for step in range(10, 20)) / 10
    assert iou(*counts) == pytest.approx(float(exact))
    assert dice(*counts) == pytest.approx(float(2 * exact / (1 + exact)))


def test_eleven_classes_of_coverage():
    masks = Masks([], np.full((101, 2), 10), np.arange(101))
    strata = Segmentation().strata(masks.coverage)
    assert np.array_equal(strata, np.eye(11)[-(-np.arange(101) // 10)])


@pytest.mark.parametrize(
    "stored",
    [
        MASK,
        MASK.astype(np.uint8),
        MASK * np.uint8(255),
        MASK.astype(np.uint16),
        MASK * np.uint16(65535),
        MASK[..., None] * np.array([0, 128, 0], np.uint8),
        MASK[..., None] * np.full(4, 255, np.uint8),
    ],
)
def test_mask_files_of_any_depth(tmp_path, stored):
    Image.fromarray(stored).save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png"), MASK)


def test_a_mask_of_several_classes_is_refused(tmp_path):
    Image.fromarray(np.array([[0, 1, 2]], np.uint8)).save(tmp_path / "mask.png")
    with pytest.raises(OutfoldError, match="two values"):
        read_mask(tmp_path / "mask.png")


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("rle_mask", ["1 1", "1 1"], True),
        ("EncodedPixels", ["", ""], True),
        ("rle_mask", ["1 1", "", "5 2", "7"], True),
        ("answer", [" ".join(f"{3 * n + 1} 2" for n in range(20)), "4 1"], True),
        ("tags", ["1 5", "2 7 11 12"], False),
        ("has_mask", ["0", "1"], False),
        ("mask_colour", ["light blue", "red"], False),
    ],
)
def test_codes_are_told_from_tags(tmp_path, column, cells, expected):
    sheet = read_sheet(codes_file(tmp_path / "labels.csv", *cells, column=column))
    assert TASKS["segmentation"].recognises(sheet, [column]) == expected


def test_score(tmp_path):
    truth = codes_file(tmp_path / "truth.csv", "", "", "1 4", "1 10", "1 10")
    given = codes_file(tmp_path / "given.csv", "", "3 1", "", "1 5", "3 8")
    for metric, total in {"salt_iou": 1.6, "iou": 2.3, "dice": 1 + 10 / 15 + 16 / 18}.items():
        printed = outfold("score", given, "--truth", truth, "--metric", metric).stdout
        assert float(printed.split()[-1]) == pytest.approx(total / 5, abs=1e-6)
    bad = codes_file(tmp_path / "bad.csv", "", "", "1 4 2 1", "", "")
    assert "line 4" in refusal("score", bad, "--truth", truth, "--metric", "iou")


def test_check_lists_every_fault_and_finds_the_sizes(tmp_path):
    sample = codes_file(tmp_path / "sample.csv", *["1 1"] * 4)
    good = codes_file(tmp_path / "good.csv", "", "1 6", "6 1", "1 1 3 1")
    bad = codes_file(tmp_path / "bad.csv", "", "1 3 2 1", "4 1 1 1", "6 2")
    assert "not checked" in outfold("check", good, "--sample", sample).stderr

    def problems(*options):
        assert "not checked" not in outfold("check", good, "--sample", sample, *options).stderr
        result = CliRunner().invoke(main, ["check", str(bad), "--sample", str(sample), *options])
        assert result.exit_code == 1
        return result.stdout.splitlines()

    stated = problems("--size", "2", "3")
    expected = [("overlap", 3), ("out of order", 4), ("out of bounds", 5)]
    for problem, (fault, line) in zip(stated, expected, strict=True):
        assert fault in problem and problem.endswith(f"line {line}")
    (tmp_path / "test").mkdir()
    for row in range(4):
        Image.fromarray(MASK).save(tmp_path / "test" / f"i{row}.png")
    assert problems() == problems("--images", str(tmp_path / "test")) == stated


def test_real_mask_files_match_their_published_codes(data):
    published = read(data / "salt/train.csv")[:400]
    files = [data / "salt/train/masks" / f"{id_}.png" for id_ in published["id"]]
    assert len({Image.open(file).mode for file in files}) > 1
    assert [encode(read_mask(file)) for file in files] == list(published["rle_mask"])
