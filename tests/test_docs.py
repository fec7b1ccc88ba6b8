"""The manual stays true: its keys are the schema's, and its links lead somewhere."""

import re
import tomllib

import pytest

from ensemble.cli import main
from ensemble.commands.opening import read_recipe
from ensemble.decisions.settings import DecideSettings
from ensemble.pipeline.options import Options
from ensemble.pipeline.recipe import DataSettings, ExtraSettings, FoldSettings
from ensemble.stacking.settings import StackSettings
from oof.learners import LEARNERS
from oof.models.imported.settings import ImportedSettings
from tests.manual import PAGES, ROOT, blocks, commands


@pytest.mark.parametrize(
    ("heading", "schema"),
    [
        ("[data]", DataSettings),
        ("[extra.NAME]", ExtraSettings),
        ("[folds]", FoldSettings),
        ("An imported table", ImportedSettings),
        ("[stack]", StackSettings),
        ("[decide]", DecideSettings),
    ],
)
def test_the_recipe_page_lists_exactly_the_schemas_keys(heading, schema):
    section = (ROOT / "docs/recipe.md").read_text("utf-8").partition(f"\n## {heading}\n")[2]
    table = re.search(r"\| Key \|.*?\n\n", section, re.DOTALL)[0]
    assert sorted(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == sorted(schema.model_fields)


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
            read_recipe(Options(tmp_path / "recipe.toml"))
