"""The manual stays true: its keys are the schema's, and its examples run."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ensemble import Stacker
from ensemble.cli import main
from ensemble.pipeline.options import Options
from ensemble.pipeline.recipe import DataSettings, FoldSettings
from ensemble.pipeline.table_recipe import DecideSettings, StackSettings
from oof.learners import LEARNERS
from oof.models.imported import ImportedSettings
from tests.competition import Competition, outfold, read, simulate

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "(?:sh|console|bash)")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("outfold ")]


@pytest.mark.parametrize(
    ("heading", "schema"),
    [
        ("[data]", DataSettings),
        ("[folds]", FoldSettings),
        ("An imported table", ImportedSettings),
        ("[stack]", StackSettings),
        ("[decide]", DecideSettings),
    ],
)
def test_the_recipe_page_lists_exactly_the_schemas_keys(heading, schema):
    section = (ROOT / "docs/recipe.md").read_text("utf-8").partition(f"\n## {heading}\n")[2]
    table = re.search(r"\| Key \|.*?\n\n", section, re.DOTALL)[0]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == list(schema.model_fields)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_recipe_page_gives_each_learners_defaults(name):
    row = re.search(
        rf"^\| {name} \|(.*)", (ROOT / "docs/recipe.md").read_text("utf-8"), re.MULTILINE
    )[1]
    assert re.findall(r"`(\w+)`", row) == list(LEARNERS[name].model_fields)
    for key, value in LEARNERS[name]():
        assert not isinstance(value, int | float) or re.search(rf"`{key}` {value:g}[, ]", row)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_commands_and_recipes_are_valid(page, tmp_path):
    text = page.read_text("utf-8")
    assert text.startswith("# ")
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for name, *arguments in commands(page):
        command = main.commands[name]
        command.make_parser(command.context_class(command)).parse_args(arguments)
    for recipe in blocks(page, "toml"):
        if {"data", "base"} <= tomllib.loads(recipe).keys():
            (tmp_path / "recipe.toml").write_text(recipe, encoding="utf-8")
            Options(tmp_path / "recipe.toml").open()


def test_the_competition_page_runs(tmp_path, monkeypatch):
    c = Competition(tmp_path, rows=40, test_rows=6)
    monkeypatch.chdir(tmp_path)
    for folder, ids in (("train", c.ids), ("test", c.test_ids)):
        Path(folder).mkdir()
        for seed, id_ in enumerate(ids):
            pixels = np.random.default_rng(seed).integers(256, size=(16, 16, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(f"{folder}/{id_}.png")
    first, *rest = commands("competition.md")
    outfold(*first)
    small = '"tiny_vgg"\nepochs = 1\nsize = 16'
    recipe = Path("recipe.toml").read_text().replace('"resnet18"\nsize = 128', small)
    Path("recipe.toml").write_text(recipe + "[folds]\nk = 2\n")
    for arguments in rest:
        outfold(*arguments)
    assert read("predicted.csv").equals(read("submission.csv"))
    assert Path("report.html").read_text("utf-8").count("data:image/jpeg") == 12


def test_the_tables_page_runs(competition, monkeypatch):
    c = competition
    monkeypatch.chdir(c.folder)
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
        exec(blocks("architecture.md", "python")[0], {"__name__": __name__})
        assert "shift" in Stacker(learners=["shift"]).fit({"a": p}, y).candidates_
    finally:
        LEARNERS.pop("shift", None)
