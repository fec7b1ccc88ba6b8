"""The manual's examples run as they are written, on simulated data and with less training."""

import tomllib
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from PIL import Image

from ensemble import Stacker
from ensemble.pipeline.options import Options
from ensemble.tasks.ordering.demo import Flights
from ensemble.tasks.segmentation import demo as shapes
from oof.learners import LEARNERS
from tests.competition import Competition, outfold, read, simulate
from tests.manual import blocks, commands

README = "../README.md"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pictures(tmp_path):
    c = Competition(tmp_path, rows=40, test_rows=6)
    for folder, ids in (("train", c.ids), ("test", c.test_ids)):
        Path(folder).mkdir()
        for seed, id_ in enumerate(ids):
            pixels = np.random.default_rng(seed).integers(256, size=(16, 16, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(f"{folder}/{id_}.png")
    return c


def shorten(more="", **keys):
    """Add sections to the recipe, and give each of its networks these keys."""
    recipe = tomllib.loads(Path("recipe.toml").read_text())
    for section, added in tomllib.loads(more).items():
        recipe[section] = recipe.get(section, {}) | added
    for base in recipe["base"].values():
        if base.get("network", "").startswith("timm/"):  # which would be downloaded
            base["network"] = "resnet18"
        if "network" in base:
            base |= {"size": 32, "epochs": 1} | (keys if base["network"] == "resnet18" else {})
    Path("recipe.toml").write_text(tomli_w.dumps(recipe | {"folds": {"k": 2}}))


def demo_score(monkeypatch, arguments, *overrides):
    monkeypatch.setattr("ensemble.commands.demo.Options", partial(Options, overrides=overrides))
    return float(outfold(*arguments).stdout.split()[-1])


@pytest.mark.slow
def test_the_readmes_demo_runs(monkeypatch):
    briefly = [f"base.{name}.folds=[0]" for name in ("vgg", "resnet", "inception")]
    assert demo_score(monkeypatch, ["demo"], *briefly) > 0.9


@pytest.mark.slow
def test_the_readme_runs(pictures, local_weights, monkeypatch):
    monkeypatch.setattr("ensemble.commands.starter.find_spec", lambda name: True)
    Path("sample.csv").rename("sample_submission.csv")
    first, *rest = commands(README)
    outfold(*first)
    written, shown = map(tomllib.loads, [Path("recipe.toml").read_text(), *blocks(README, "toml")])
    assert shown["data"].items() <= written["data"].items()
    assert list(shown["base"]) == list(written["base"])
    assert all(keys.items() <= written["base"][n].items() for n, keys in shown["base"].items())
    shorten(weights=str(local_weights), epochs=0)
    for arguments in rest:
        outfold(*arguments)
    assert list(read("submission.csv").id) == pictures.test_ids
    assert Path("report.html").exists()


@pytest.mark.slow
def test_the_competition_page_runs(pictures, local_weights):
    first, *rest = commands("competition.md")
    outfold(*first)
    shorten(weights=str(local_weights), epochs=0)
    for arguments in rest:
        outfold(*arguments)
    assert read("predicted.csv").equals(read("submission.csv"))
    assert Path("report.html").read_text("utf-8").count("data:image/jpeg") == 12


@pytest.mark.slow
def test_the_networks_page_runs(pictures, local_weights):
    outfold("init", "train.csv", "--images", "train")
    Path("my_networks.py").write_text("".join(blocks("networks.md", "python")))
    shorten("".join(blocks("networks.md", "toml")), weights=str(local_weights), epochs=0)
    board = outfold("board", "recipe.toml").stdout
    assert "dino " in board
    assert "mine " in board


@pytest.mark.slow
def test_the_segmentation_page_runs(tmp_path, monkeypatch, local_weights):
    demo, init, submit = commands("segmentation.md")
    briefly = [f"base.{name}={{epochs=3, folds=[0]}}" for name in ("padded", "resized")]
    assert demo_score(monkeypatch, demo, *briefly) > 0.4

    shapes.write_data(tmp_path, train=40, test=4)
    for part, theirs in (("train", "oof"), ("test", "test")):
        Path(part).rename("images")
        Path(part).mkdir()
        Path("images").rename(f"{part}/images")
        Path("their_masks", theirs).mkdir(parents=True)
        for image in Path(part, "images").iterdir():
            Path("their_masks", theirs, image.name).write_bytes(image.read_bytes())
    outfold(*init)
    own, outside = blocks("segmentation.md", "toml")
    shorten(own, weights=str(local_weights))
    outfold(*submit)
    outfold("export", "recipe.toml", "-o", "export")
    outfold("predict", "export", "--images", "test/images", "-o", "again.csv")
    assert read("again.csv").equals(read("submission.csv"))
    exec(*blocks("segmentation.md", "python"), names := {"outfold": import_module("outfold")})
    assert names["probabilities"].shape == shapes.SIZE
    shorten(outside, weights=str(local_weights))
    assert "teammate" in outfold("board", "recipe.toml").stdout


@pytest.mark.slow
def test_the_ordering_page_runs(monkeypatch):
    demo, init, submit = commands("ordering.md")
    briefly = ["match={keypoints=200, patches=16}", "folds.k=2"]
    assert demo_score(monkeypatch, demo, *briefly) > 0.4

    flights = Flights(176, 132, sets_per_place=1)
    flights.write(Path("train_sm"), range(6), seed=0, shuffled=False)
    flights.write(Path("test_sm"), range(6, 8), seed=1, shuffled=True)
    outfold(*init)
    shorten("match = {keypoints = 200, patches = 8}\nbase.mlp = {pairs = 'linear'}")
    outfold(*submit)
    assert list(read("submission.csv").setId) == ["6", "7"]
    paths = sorted(Path("test_sm").iterdir())
    exec(*blocks("ordering.md", "python"), names := {"paths": paths, "a": paths[0], "b": paths[1]})
    assert names["groups"].tolist() == [0] * 5 + [1] * 5
    assert names["found"].homography.shape == (3, 3)


def test_the_tables_page_runs(competition):
    c = competition
    for arguments in commands("tables.md"):
        outfold(*arguments)
    known = pd.concat([c.oof["a"], c.test["a"]]).set_index("id")
    (loop,) = blocks("tables.md", "python")
    exec(
        loop,
        {"train": len, "predict": lambda model, rows: known.loc[rows.id].reset_index(drop=True)},
    )
    c.recipe |= tomllib.loads(blocks("tables.md", "toml")[0] + blocks("recipe.md", "toml")[0])
    c.recipe["stack"]["sklearn.ensemble:ExtraTreesClassifier"]["n_estimators"] = 3
    board = c.board()
    assert board["mine"]["status"] == "verified"
    assert "ExtraTreesClassifier" in board


def test_the_python_page_runs():
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert names["on"].shape == (100, 4)


def test_the_example_learner_works():
    y, (p, _) = simulate()
    try:
        exec(blocks("architecture.md", "python")[1], {"__name__": __name__})
        assert "shift" in Stacker(learners=["shift"]).fit({"a": p}, y).candidates_
    finally:
        LEARNERS.pop("shift", None)
