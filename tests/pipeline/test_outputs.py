import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from oof.store import Output
from tests.competition import Competition, outfold, refusal


@pytest.fixture
def job(tmp_path, monkeypatch):
    """A finished job in the current folder, whose name would be a glob."""
    c = Competition(tmp_path / "comp [2025]", "binary", ("y",), rows=100)
    c.recipe["stack"]["learners"], c.recipe["base"]["a"]["test"] = [], "test_a*.csv"
    del c.recipe["base"]["b"]
    monkeypatch.chdir(c.folder)
    c.submit()
    return c


def test_only_an_earlier_output_of_the_same_kind_is_replaced_unasked(job):
    outfold("export", "recipe.toml", "-o", "model")
    outfold("tables", "recipe.toml", "-o", "tables")
    (job.folder / "mine.py").write_text("mine = 1")
    predict = ("predict", "model", "--table", "a=test_a.csv")
    for victim in ("mine.py", "truth.csv", "train.csv", "recipe.folds.csv", "tables/oof.csv"):
        before = (job.folder / victim).read_bytes()
        for command in (predict, ("submit", "recipe.toml"), ("report", "recipe.toml")):
            assert victim in refusal(*command, "-o", victim)
        assert (job.folder / victim).read_bytes() == before
    outfold(*predict, "--probabilities", "-o", "out.csv")
    outfold("submit", "recipe.toml", "-o", "out.csv")
    outfold("tables", "recipe.toml", "-o", "tables")
    outfold(*predict, "-o", "mine.py", "--force")
    assert (job.folder / "mine.py").read_bytes() == (job.folder / "out.csv").read_bytes()


def test_an_edited_output_is_kept_and_one_in_the_ledger_needs_no_record(job):
    (job.folder / ".outfold-outputs").unlink()
    job.submit()
    with (job.folder / "out.csv").open("a") as file:
        file.write("by hand,1\n")
    assert "--force" in job.refusal()


@pytest.mark.parametrize("name", ["train.csv", "test_a.csv", "test_a2.csv", "outfold-ledger.jsonl"])
def test_force_does_not_replace_an_input(job, name):
    assert "is an input" in refusal("submit", "recipe.toml", "-o", name, "--force")


def test_an_export_replaces_an_export_and_never_deletes_other_files(job):
    outfold("export", "recipe.toml", "-o", "model", "--from", "a")
    outfold("export", "recipe.toml", "-o", "model")
    (notes := job.folder / "model/notes.txt").write_text("mine")
    assert "--force" in refusal("export", "recipe.toml", "-o", "model")
    outfold("export", "recipe.toml", "-o", "model", "--force")
    assert notes.read_text() == "mine"
    outfold("predict", "model", "--table", "a=test_a.csv", "-o", "again.csv")


def test_links_and_pipes_stay_what_they_are(job, monkeypatch):
    link, pipe, real = (job.folder / name for name in ("link.csv", "pipe.csv", "elsewhere/real"))
    link.symlink_to(real)
    outfold("submit", "recipe.toml", "-o", link, "--probabilities")
    real.chmod(0o600)
    outfold("submit", "recipe.toml", "-o", link)
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as reader:
        piped = reader.submit(pipe.read_bytes)
        assert not outfold("submit", "recipe.toml", "-o", pipe).stdout
    monkeypatch.setattr("oof.store.atomic.READER_SECONDS", 0)
    assert "nothing reads" in refusal("submit", "recipe.toml", "-o", pipe)
    assert pipe.is_fifo()
    assert piped.result() == real.read_bytes() == (job.folder / "out.csv").read_bytes()


def test_another_users_record_does_not_stop_an_output(tmp_path, monkeypatch):
    def open_own(path, *arguments, opened=Path.open, **keywords):
        if path.name == ".outfold-outputs":
            raise PermissionError(path)
        return opened(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", open_own)
    with Output(tmp_path / "out.csv", "submission").writing() as draft:
        draft.write_text("id")
    assert (tmp_path / "out.csv").read_text() == "id"
