"""The commands on outside models' masks, which need no network."""

import json
import shutil
import tomllib
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ensemble
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from ensemble.pipeline.recipe import read_toml, validate
from ensemble.tasks.segmentation.findings import findings
from ensemble.tasks.segmentation.recipe import (
    EmptinessSettings,
    MaskDecideSettings,
    SegmentationRecipe,
)
from oof.arrays import quantile_bins
from oof.data.run_length import decode, encode
from oof.models.imported.masks import ImportedMasks
from oof.models.unet import Unet
from tests.browser import assert_a_browser_draws
from tests.competition import outfold, read, refusal

ROOT = Path(__file__).parents[2]


def board(survey, *options):
    entries = json.loads(outfold("board", survey.save(), "--json", *options).stdout)
    return {entry["name"]: entry for entry in entries}


def submitted(survey, *options):
    outfold("submit", survey.save(), "-o", survey.folder / "out.csv", *options)
    return read(survey.folder / "out.csv")


def held_out_score(survey):
    files = (survey.folder / "out.csv", "--truth", survey.data / "test_truth.csv")
    return float(outfold("score", *files, "--metric", "salt_iou").stdout.split()[-1])


def save_masks(folder, masks):
    folder.mkdir()
    for row, (id_, mask) in enumerate(masks.items()):
        Image.fromarray(mask * [np.uint8(255), np.uint16(65535)][row % 2]).save(
            folder / f"{id_}.png"
        )
    return folder


@pytest.mark.slow
def test_the_second_level_beats_its_models_and_exports(survey):
    survey.bring_noisy("first").bring_noisy("second", suffix=".png")
    survey.bring("useless", lambda mask, rng: rng.random(mask.shape))
    survey.recipe["stack"] = {"features": "z"}
    entries = board(survey)
    assert {"mean", "blend", "lightgbm", "xgboost", "stack"} < set(entries)
    assert entries["blend"]["score"] > entries["first"]["score"] + 0.02
    submitted(survey, "--from", "first", "--set", "decide.rule=half")
    untuned = held_out_score(survey)
    submitted(survey)
    assert held_out_score(survey) > untuned + 0.1

    found = findings(open_job(Options(survey.save())))
    assert min(found.weights, key=found.weights.get) == "useless"
    assert found.drop_costs["first"][0] > 3 * abs(found.drop_costs["useless"][0])
    assert found.mistakes[0].picture.shape == (124, 160, 3)
    outfold("report", survey.save(), "-o", survey.folder / "report.html")
    assert found.mistakes[0].id in (survey.folder / "report.html").read_text()

    stacked, export = submitted(survey, "--from", "stack"), survey.folder / "export"
    outfold("export", survey.save(), "-o", export, "--from", "stack")
    shutil.rmtree(survey.folder / "outfold-work")
    tables = {name: survey.folder / name / "test" for name in survey.recipe["base"]}
    again = ensemble.load(export).predict(tables=tables, metadata=survey.data / "depths.csv")
    assert again.rows() == list(stacked.itertuples(index=False, name=None))
    assert "--table" in refusal("predict", export, "-o", survey.folder / "again.csv")
    given = [f"--table={name}={folder}" for name, folder in tables.items()]
    given += ["--metadata", survey.data / "depths.csv", "-o", survey.folder / "again.csv"]
    outfold("predict", export, *given)
    assert read(survey.folder / "again.csv").equals(stacked)
    assert "give it one" in refusal("predict", export, given[0], *given)


def test_the_report_draws_in_a_browser(survey):
    survey.bring_noisy("first").bring_noisy("second")
    outfold("report", survey.save(), "-o", survey.folder / "report.html")
    assert_a_browser_draws(survey.folder / "report.html", least_images=18)


def test_a_perfect_model_is_left_alone(survey):
    survey.bring("perfect", lambda mask, rng: mask)
    assert submitted(survey).equals(read(survey.data / "test_truth.csv"))
    assert board(survey)["mean"]["rule"] == "half (p > 0.5)"
    figures = submitted(survey, "--probabilities").set_index("id").astype(float)
    for id_, mask in survey.masks("test_truth.csv").items():
        assert list(figures.loc[id_]) == pytest.approx([float(mask.any()), mask.mean()])


def test_a_fixed_threshold_and_area_are_obeyed(survey):
    survey.bring_noisy("only").recipe["decide"] = {"rule": 0.4, "area": 150}
    for id_, code in submitted(survey).itertuples(index=False):
        on = np.rint(np.load(survey.folder / f"only/test/{id_}.npy") * 255) > 0.4 * 255
        assert code == encode(on & (on.sum() >= 150))


def test_mask_files_give_what_codes_give_with_no_images(survey):
    from_codes = board(survey.bring_noisy("only"))
    survey.recipe["data"] = {"task": "segmentation", "metric": "salt_iou"}
    for labels in (survey.data / "train.csv", save_masks(survey.folder / "masks", survey.masks())):
        survey.recipe["data"]["labels"] = str(labels)
        assert board(survey) == from_codes
        assert list(submitted(survey).columns) == ["id", "rle_mask"]


def test_each_image_is_encoded_at_its_own_size(survey):
    rng = np.random.default_rng(0)
    masks = {f"m{row:02}": rng.random(rng.integers(2, 12, 2)) < 0.5 for row in range(12)}
    folder = str(save_masks(survey.folder / "masks", masks))
    survey.recipe["data"] = {"task": "segmentation", "labels": folder}
    survey.recipe["base"]["same"] = {"oof": folder, "test": folder}
    for id_, code in submitted(survey).itertuples(index=False):
        assert np.array_equal(decode(code, masks[id_].shape), masks[id_])


def test_only_what_changed_is_made_again(survey):
    recipe = survey.bring_noisy("only").save()
    assert "would run true masks" in outfold("run", recipe, "--dry-run").stdout
    assert not (survey.folder / "outfold-work").exists()
    outfold("run", recipe)
    assert "up to date" in outfold("run", recipe, "--dry-run").stdout
    assert "in 0 stages" in outfold("clean", recipe, "--dry-run").stdout
    stale = outfold("run", recipe, "--dry-run", "--set", "data.metric=dice").stdout
    assert stale == "would run board: changed: metric\n"
    np.save(survey.folder / "only/oof/train_0003.npy", np.zeros((28, 36)))
    assert "only OOF: changed: masks" in outfold("run", recipe, "--dry-run").stdout


@pytest.mark.parametrize(
    ("keys", "classes"),
    [({}, 11), ({"stratify": "z"}, 21), ({"stratify": "z", "coverage": False}, 10)],
)
def test_folds_balance_coverage_depth_or_both(survey, keys, classes):
    survey.bring("only", lambda mask, rng: mask).recipe["folds"] |= keys
    job = open_job(Options(survey.save()))
    data, depths = job.data, read(survey.data / "depths.csv").set_index("id")["z"].astype(float)
    coverage = data.truth.target.strata(data.truth.y)
    tenths = quantile_bins(depths[data.truth.ids].to_numpy())
    strata = np.hstack([coverage] * keys.get("coverage", True) + [tenths] * ("stratify" in keys))
    assert strata.shape[1] == classes
    counts = np.array([strata[job.shared.folds == fold].sum(axis=0) for fold in range(3)])
    assert np.ptp(counts, axis=0).max() <= 2


def test_other_folds_are_told_apart_and_partial_models_join(survey):
    survey.bring_noisy("ours").bring_noisy("theirs")
    for name, seed in (("ours", 0), ("theirs", 1)):
        file = survey.folder / f"{name}.csv"
        outfold("folds", survey.data / "train.csv", "-o", file, "-k", 3, "--seed", seed)
        survey.recipe["base"][name]["folds"] = file.name
    survey.recipe["folds"] = {"file": "ours.csv"}
    entries = board(survey)
    assert (entries["ours"]["status"], entries["theirs"]["status"]) == ("verified", "foreign")
    for file in sorted((survey.folder / "ours/oof").iterdir())[::2]:
        file.unlink()
    assert "partial = true" in refusal("run", survey.save())
    survey.recipe["base"]["ours"]["partial"] = True
    assert board(survey)["theirs"]["score"] == pytest.approx(entries["theirs"]["score"], abs=0.12)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros((36, 28)), "it is 36 x 28 and its image is 28 x 36"),
        (np.full((28, 36), 3.0), "not all from 0 to 1"),
        (np.full((28, 36), np.nan), "not all from 0 to 1"),
        (np.zeros((28, 36, 2)), "not (height, width)"),
        (np.array([{}]), "not a usable image"),
    ],
)
def test_a_bad_outside_mask_is_named(survey, values, message):
    survey.bring("only", lambda mask, rng: mask)
    np.save(survey.folder / "only/oof/train_0007.npy", values)
    line = refusal("run", survey.save())
    assert "train_0007.npy" in line and message in line


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("decide.rule=0.333", "whole hundredth"),
        ("decide.rule=jiont", "did you mean 'joint'"),
        ("stack.choose=stack", "not on the board"),
        ("stack.learners='sklearn.svm.SVC'", "unknown learner"),
        ("base.net={network='unet', loss='lovas'}", "did you mean 'lovasz'"),
        ("base.net={network='unet', size=8}", "a depth of 4 needs a size of 16"),
        ("base.net={network='unet', folds=3}", "no fold 3"),
        ("base.only.test='only/oof'", "no mask for 'test_0000'"),
    ],
)
def test_bad_settings_are_refused(survey, setting, message):
    survey.bring("only", lambda mask, rng: mask)
    assert message in refusal("run", survey.save(), "--set", setting)


def test_a_label_past_its_image_is_refused_with_its_line(survey):
    labels = read(survey.data / "train.csv")
    labels.loc[4, "rle_mask"] = "1008 2"
    labels.to_csv(survey.folder / "labels.csv", index=False)
    survey.bring("only", lambda mask, rng: mask).recipe["data"]["labels"] = "labels.csv"
    assert "line 6, column 'rle_mask': the code runs out of bounds" in refusal("run", survey.save())


def test_masks_stream(survey):
    big = np.zeros((400, 400), bool)
    big[:90] = True
    folder = str(save_masks(survey.folder / "masks", {f"m{row}": big for row in range(12)}))
    many = str(save_masks(survey.folder / "many", {f"t{row}": big for row in range(120)}))
    survey.recipe["data"] = {"task": "segmentation", "labels": folder}
    survey.recipe["base"] = {name: {"oof": folder, "test": many} for name in "ab"}
    outfold("run", survey.save(), "--set", "base.a.test='masks'", "--set", "base.b.test='masks'")
    tracemalloc.start()
    submitted(survey)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * big.size / 2


@pytest.mark.parametrize("as_files", [False, True])
def test_init_recognises_the_task(survey, as_files):
    labels = survey.data / "train.csv"
    if as_files:
        labels = save_masks(survey.folder / "masks", survey.masks())
    recipe = survey.folder / "recipe.toml"
    images = ("--images", survey.data / "train", "--test-images", survey.data / "test")
    outfold("init", labels, *images, "-o", recipe)
    assert tomllib.loads(recipe.read_text())["data"]["task"] == "segmentation"
    assert "would run resnet fold 4" in outfold("run", recipe, "--dry-run").stdout


@pytest.mark.parametrize("name", ["salt", "salt-small", "salt-plain"])
def test_the_recipes_are_valid(name):
    path = ROOT / f"recipes/{name}.toml"
    assert validate(SegmentationRecipe, read_toml(path), path).trained


def test_the_manual_lists_every_key():
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("segmentation", "models"))
    kinds = (Unet, ImportedMasks, EmptinessSettings, MaskDecideSettings)
    assert not [key for kind in kinds for key in kind.model_fields if f"`{key}`" not in manual]
