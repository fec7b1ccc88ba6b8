"""Test masks are held to the OOF masks, and codes to their images."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import expit

import ensemble
from ensemble.commands.checking import check_file
from ensemble.tasks.segmentation.consistency import MaskSummary
from ensemble.tasks.segmentation.demo import SIZE, scene
from ensemble.tasks.segmentation.pixel_order import fit_rows_better
from oof.data.images_decode import read_image
from oof.data.masks import Masks
from oof.data.run_length import decode, encode
from oof.errors import OutfoldError
from oof.tables.masks import to_levels
from tests.competition import outfold, read, refusal

NAMES = ["a", "b", "c"]
SLIPS = {
    "1 - p": lambda p: 1 - p,
    "a second sigmoid": expit,
    "a division too many": lambda p: p / 5,
    "zeros": np.zeros_like,
    "a threshold": np.round,
}
MOVES = {"other ids": lambda p: np.roll(p, 1, axis=0), "upside down": lambda p: p[:, ::-1]}


def predictions(count, seed, depth=0.5, noise=1.0):
    """Of three simulated models: (models, images, height, width)."""
    rng = np.random.default_rng(seed)
    masks = np.array([scene(depth, rng)[1] for _ in range(count)])
    noisy = masks + rng.normal(0, noise, (len(NAMES), *masks.shape))
    return expit(10 * (gaussian_filter(noisy, (0, 0, 1.5, 1.5)) - 0.7))


def require_alike(test, names=NAMES):
    summary = MaskSummary.of(names, zip(*to_levels(OOF[: len(names)]), strict=True), names)
    summary.require_alike(names, zip(*to_levels(test), strict=True), test.shape[1])


OOF, TEST = predictions(100, 0), predictions(100, 1)


@pytest.mark.parametrize("slip", [*SLIPS, *MOVES])
def test_a_slip_in_one_models_test_masks_is_named(slip):
    with pytest.raises(OutfoldError, match=r"^base\.b: .*check_test"):
        require_alike(np.stack([TEST[0], (SLIPS | MOVES)[slip](TEST[1]), TEST[2]]))


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_seen_with_no_other_model_to_compare_with(slip):
    with pytest.raises(OutfoldError, match="check_test"):
        require_alike(SLIPS[slip](TEST[:1]), NAMES[:1])


@pytest.mark.parametrize(
    ("count", "depth", "noise"),
    [(1, 0, 1), (12, 0, 1), (100, 0.15, 1), (100, 1, 1), (100, 0.5, 0.4)],
)
def test_small_batches_and_real_shifts_pass(count, depth, noise):
    test = predictions(count, 2, depth, noise)
    require_alike(test)
    require_alike(test[:1], NAMES[:1])


def test_submit_and_predict_stop_at_inverted_test_masks(survey):
    recipe, folder = survey.bring_noisy("only").save(), survey.folder
    outfold("export", recipe, "-o", folder / "export")
    for file in (folder / "only/test").iterdir():
        np.save(file, 1 - np.load(file))
    assert "1 - p" in refusal("submit", recipe, "-o", folder / "out.csv")
    with pytest.raises(OutfoldError, match="1 - p"):
        ensemble.load(folder / "export").predict(tables={"only": folder / "only/test"})
    outfold("submit", recipe, "-o", folder / "out.csv", "--set", "base.only.check_test=false")


def test_codes_along_rows_need_their_key_and_are_written_back_so(survey):
    def respelt(name):
        frame = read(survey.data / name)
        codes = [encode(decode(code, SIZE), "rows") or "-1" for code in frame["rle_mask"]]
        frame.assign(rle_mask=codes).to_csv(survey.folder / name, index=False)
        return name

    survey.bring("perfect", lambda mask, rng: mask)
    files = {"labels": respelt("train.csv"), "sample_submission": respelt("test_truth.csv")}
    survey.recipe["data"] |= files
    assert "pixel_order" in refusal("run", survey.save())
    survey.recipe["data"]["pixel_order"] = "rows"
    outfold("submit", survey.save(), "-o", survey.folder / "out.csv")
    assert read(survey.folder / "out.csv").equals(read(survey.folder / "test_truth.csv"))
    del survey.recipe["data"]["sample_submission"]
    outfold("submit", survey.save(), "-o", survey.folder / "out.csv")
    assert read(survey.folder / "out.csv").equals(read(survey.folder / "test_truth.csv"))


@pytest.mark.parametrize(("example", "good", "bad"), [("-1", "-1", ""), ("1 1", "", "-1")])
def test_check_wants_an_empty_mask_written_as_the_sample_has_it(tmp_path, example, good, bad):
    for name, code in {"sample": example, "good": good, "bad": bad}.items():
        (tmp_path / name).write_text(f"id,rle\na,{code}\nb,{code}\n")
    assert not check_file(tmp_path / "good", tmp_path / "sample", size=(2, 2))
    assert "-1" in check_file(tmp_path / "bad", tmp_path / "sample", size=(2, 2))[0]


def test_transposed_codes_are_noticed_on_real_square_images(data):
    rows = read(data / "salt/train.csv")[:200]
    masks = [decode(code, (101, 101)) for code in rows["rle_mask"]]

    def picture(row):
        return read_image(data / "salt/train/images" / f"{rows['id'][row]}.png")

    assert not fit_rows_better(Masks.of(masks), picture)
    assert fit_rows_better(Masks.of(mask.T for mask in masks), picture)
