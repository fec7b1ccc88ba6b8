import tomllib
from pathlib import Path

import numpy as np
import pytest

from ensemble.commands.opening import read_recipe
from ensemble.pipeline.options import Options
from tests.competition import flags, outfold, read, refusal

RECIPES = sorted((Path(__file__).parents[2] / "recipes").glob("*.toml"))


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.name)
def test_the_shipped_recipes_are_valid(path):
    if "timm/" in path.read_text():
        pytest.importorskip("timm")
    assert read_recipe(Options(path))[1].base


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.metrik=f2", "data: unknown key 'metrik'; did you mean 'metric'?"),
        ("data.task=multilable", "did you mean 'multilabel'?"),
        ("data.metric=macro-f1", "did you mean 'macro_f1'?"),
        ("data.target=tgas", "train.csv: no column 'tgas'; did you mean 'tags'?"),
        ("data.labels=gone.csv", "gone.csv: no such file"),
        ("fold.k=3", "did you mean 'folds'?"),
        ("folds.k=1", "folds.k: input should be greater than or equal to 2, not 1"),
        ("base.a.tset=x.csv", "base.a: unknown key 'tset'; did you mean 'test'?"),
        ("base.c.netwrok=resnet18", "did you mean 'network'?"),
        ("base.mean.oof=oof_a.csv", "rename the table"),
        ("stack.learners=xgbost", "did you mean 'xgboost'?"),
        ("stack.linear.alfa=1", "did you mean 'alpha'?"),
        ("stack.learners=nowhere:Model", "cannot load 'nowhere:Model'"),
        ("stack.features=tags", "is the target"),
        ("decide.rule=perclass", "did you mean 'per_class'?"),
        ("decide.rule=top_class", "does not fit f2"),
        ("decide.exclusive=['cloud', 'rod']", "did you mean 'road'?"),
        ("nonsense", "write KEY=VALUE"),
    ],
)
def test_a_mistake_is_named_before_any_work(competition, override, message):
    assert message in competition.refusal("--set", override)
    assert not list(competition.folder.glob("outfold-work/stacks/*"))


def test_broken_toml_names_its_line(tmp_path):
    (tmp_path / "r.toml").write_text('[data]\nlabels = "C:\\data\\train.csv"\n')
    assert "line 2" in refusal("run", tmp_path / "r.toml")


def test_settings_reach_the_learner_and_the_rule(competition):
    c = competition
    c.recipe["stack"] = {"learners": ["linear"], "linear": {"alpha": 1e12}}
    blend = c.probabilities("--from", "blend")
    np.testing.assert_allclose(c.probabilities("--from", "linear"), blend, atol=1e-6)
    tags = c.submit("--from", "blend", "--set", "decide.rule=0.7").tags
    assert (flags(tags) == (blend > 0.7)).all()


def test_metadata_is_a_feature_for_training_and_test_rows(competition):
    c = competition
    frames = [read(c.folder / name) for name in ("train.csv", "truth.csv")]
    wet = [
        frame.assign(site=np.where(frame.tags.str.contains("water"), "coast", "hill"))
        for frame in frames
    ]
    c.write("train.csv", wet[0])
    c.recipe["data"]["trusted_features"] = ["site"]
    c.recipe["stack"] |= {"features": ["site"], "linear": {"alpha": 1}}
    assert "no 'site' for 'new0'" in c.refusal()
    c.recipe["data"]["metadata"] = c.write("sites.csv", wet[1][["id", "site"]])
    assert ((c.probabilities()[:, 3] > 0.5) == (wet[1].site == "coast")).all()


@pytest.mark.parametrize(
    ("images", "test_images"),
    [
        ("train-jpg", "test-jpg"),
        ("train/images", "test/images"),
        ("Training", "Testing"),
        ("images_train", "images_test"),
        ("strain", None),
        ("train", None),
    ],
)
def test_init_finds_the_test_images(competition, images, test_images):
    for name in (images, test_images or "stest"):
        (competition.folder / name).mkdir(parents=True)
        (competition.folder / name / "0.png").touch()
    (competition.folder / "test").mkdir(exist_ok=True)  # with no images
    recipe = competition.folder / "new.toml"
    outfold("init", recipe.parent / "train.csv", "--images", recipe.parent / images, "-o", recipe)
    assert tomllib.loads(recipe.read_text())["data"].get("test_images") == test_images


def test_init_keeps_a_link_to_the_data(competition):
    (home := competition.folder / "ours").mkdir()
    (home / "data").symlink_to(competition.folder)
    outfold(
        "init", home / "data/train.csv", "--oof", home / "data/oof_a.csv", "-o", home / "r.toml"
    )
    assert tomllib.loads((home / "r.toml").read_text())["data"]["labels"] == "data/train.csv"


def test_few_groups_are_a_fold_each_unless_more_are_asked_for(competition):
    c = competition
    c.write("train.csv", read(c.folder / "train.csv").assign(site=np.arange(c.rows) % 3))
    c.recipe["folds"] = {"group": "site"}
    assert "in 3 folds" in outfold("board", c.save()).stdout
    assert "cannot make 4 folds of 3 groups" in c.refusal("--set", "folds.k=4")


def test_a_lone_table_scores_as_its_mean_does(competition):
    del competition.recipe["base"]["b"]
    board = competition.board("--set", "stack.choose=blend", "--set", "data.metric=macro_f1")
    assert board["a"]["score"] == board["logit_mean"]["score"] == board["mean"]["score"]
