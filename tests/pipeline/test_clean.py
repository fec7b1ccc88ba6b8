import shutil
from pathlib import Path, PureWindowsPath

import pytest

from ensemble.commands import uses
from tests.competition import Competition, outfold, refusal

FRESH = "Everything is up to date.\n"


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Two recipes that share no stage: recipe.toml and other.toml, in the current folder."""
    c = Competition(tmp_path / "job", "binary", ("y",), rows=60)
    monkeypatch.chdir(c.folder)
    tables, c.recipe["stack"]["learners"] = c.recipe["base"], []
    c.recipe["base"] = {"b": tables["b"]}
    c.save().rename("other.toml")
    c.recipe["base"] = {"a": tables["a"]}
    c.save()
    return c


def is_fresh(*arguments):
    return outfold("run", *arguments, "--dry-run").stdout == FRESH


def test_clean_lists_by_title_and_frees_only_what_no_recipe_uses(job):
    outfold("run", "other.toml")
    job.submit()
    job.recipe["decide"] = {"rule": 0.3}
    job.submit()
    listed = outfold("clean", "recipe.toml", input="n\n").stdout.splitlines()
    assert [line.partition("MB  ")[2] for line in listed[:-1]] == ["board", "predictions"]
    assert len(list(Path().glob("outfold-work/boards/*/"))) == 3
    assert "Freed" in outfold("clean", "recipe.toml", "--yes").stdout
    assert len(list(Path().glob("outfold-work/boards/*/"))) == 2
    assert is_fresh("recipe.toml")
    assert is_fresh("other.toml")


@pytest.mark.parametrize("how", ["link", "moved", "renamed", "renamed and replaced"])
def test_another_recipe_keeps_its_stages_wherever_it_went(job, tmp_path, how):
    other, where = "other.toml", ()
    if how == "link":
        (tmp_path / "disk/work").mkdir(parents=True)
        Path("outfold-work").symlink_to(tmp_path / "disk/work")
    outfold("run", other)
    if how == "moved":
        where = ("--workdir", shutil.move("outfold-work", tmp_path / "moved"))
    if how.startswith("renamed"):
        other = Path(other).rename("best.toml")
        shutil.copy("other.folds.csv", "best.folds.csv")
    if how.endswith("replaced"):
        outfold("run", shutil.copy("recipe.toml", "other.toml"))
    outfold("clean", "recipe.toml", "--yes", *where)
    assert is_fresh(other, *where)


def test_a_deleted_recipe_is_forgotten_only_when_asked(job):
    outfold("run", "other.toml")
    Path("other.toml").unlink()
    assert "Kept for 'other.toml'" in outfold("clean", "recipe.toml", "--yes").stdout
    assert list(Path().glob("outfold-work/stacks/*/"))
    outfold("clean", "recipe.toml", "--yes", "--forget-missing")
    assert not list(Path().glob("outfold-work/stacks/*/"))


def test_the_last_run_with_set_outlasts_from_a_sweep_and_a_failed_run(job):
    outfold("run", "recipe.toml", "--set", "decide.rule=0.3")
    job.submit("--from", "a")
    outfold("sweep", "recipe.toml", "--grid", "decide.rule=0.1,0.2")
    refusal("run", "recipe.toml", "--set", "decide.rule=0.4", "--scheduler", "nonsense://")
    outfold("clean", "recipe.toml", "--yes")
    assert all(is_fresh("recipe.toml", "--set", f"decide.rule={t}") for t in (0.1, 0.2, 0.3))


def test_a_file_saved_in_a_stages_folder_is_never_deleted(job):
    before = job.submit()
    (board,) = Path().glob("outfold-work/boards/*/")
    (notes := board / "notes.ipynb").write_text("mine")
    assert is_fresh("recipe.toml")
    (board / "board.json").write_text("damaged")
    assert job.submit().equals(before)
    assert is_fresh("recipe.toml")
    job.recipe["decide"] = {"rule": 0.3}
    job.submit()
    outfold("clean", "recipe.toml", "--yes")
    assert notes.read_text() == "mine"


def test_a_work_folder_may_lie_on_another_windows_drive():
    class OnWindows(PureWindowsPath):
        def resolve(self):
            return self

    assert uses._path_from(OnWindows("D:/work"), OnWindows("C:/r.toml")) == "C:\\r.toml"
