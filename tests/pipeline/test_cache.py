import json
import shutil

import pytest
from PIL import Image

from tests.competition import Competition, outfold, read, refusal

FRESH = "Everything is up to date.\n"


def test_each_edit_makes_exactly_its_dependants_stale(competition):
    c = competition
    stages = ("a OOF", "a test", "b OOF", "b test", "stack", "board", "predictions")
    assert c.stale() == "".join(f"would run {name}: not made yet\n" for name in stages)
    assert not list(c.folder.glob("outfold-work")) + list(c.folder.glob("*.folds.csv"))
    c.submit()
    assert (c.stale(), c.messages()) == (FRESH, "")
    assert c.stale("--set", "decide.rule=0.3") == (
        "would run board: changed: decide\nwould run predictions: changed: earlier stages\n"
    )
    assert "stack: changed: learners" in c.stale("--set", "stack.linear.alpha=5")
    edits = {
        "train.csv": (
            "stack: changed: labels",
            lambda f: f.assign(tags=["road water tree", *f.tags[1:]]),
        ),
        "recipe.folds.csv": (
            "stack: changed: folds",
            lambda f: f.assign(fold=f.fold[::-1].to_numpy()),
        ),
        "oof_a.csv": ("a OOF: changed: values", lambda f: f.assign(road=["0.5", *f.road[1:]])),
        "test_b.csv": ("b test: changed: values", lambda f: f.assign(road=["0.5", *f.road[1:]])),
    }
    for name, (cause, edit) in edits.items():
        c.write(name, edit(original := read(c.folder / name)))
        assert f"{cause}\n" in c.stale()
        assert ("run stack" in c.stale()) == (name != "test_b.csv")
        c.write(name, original)
        assert c.stale() == FRESH


def test_a_moved_folder_keeps_its_cache(competition, tmp_path_factory):
    competition.submit()
    competition.folder = shutil.move(competition.folder, tmp_path_factory.mktemp("new") / "place")
    assert competition.stale() == FRESH


@pytest.mark.parametrize(
    "pattern", ["stacks/*/blend.npy", "boards/*/board.json", "boards/*/manifest.json"]
)
def test_a_damaged_file_is_made_again(competition, pattern):
    before = competition.submit()
    (file,) = (competition.folder / "outfold-work").glob(pattern)
    content = bytearray(file.read_bytes())
    content[len(content) - 40] ^= 1
    file.write_bytes(content)
    assert "damaged" in competition.stale()
    assert competition.submit().equals(before)


def test_a_newer_work_folder_is_refused(competition):
    competition.submit()
    (competition.folder / "outfold-work/outfold.json").write_text('{"format": 3}')
    assert "has format 3" in competition.refusal()


def test_a_sweep_shares_stages_and_ranks_with_paired_intervals(competition):
    c = competition
    grid = ("--grid", "decide.rule=0.9,0.2", "--grid", "stack.learners=[],['linear','mlp']")
    ranked = json.loads(outfold("sweep", c.save(), *grid, "--json").stdout)
    assert len(list(c.folder.glob("outfold-work/stacks/*/"))) == 2
    assert ["0.2" in entry["name"] for entry in ranked] == [True, True, False, False]
    assert ranked[0]["gain"] == 0 > ranked[3]["gain_high"]
    alone = c.board("--set", "decide.rule=0.9", "--set", "stack.learners=[]")
    expected = next(entry["expected"][0] for entry in alone.values() if entry["chosen"])
    assert next(
        e["score"] for e in ranked if e["name"].endswith("0.9 stack.learners=[]")
    ) == pytest.approx(expected)
    assert "did you mean" in refusal("sweep", c.save(), "--grid", "decide.rule=global,globl")


def test_the_ledger_sets_our_score_beside_the_leaderboards(competition):
    c = competition
    c.submit("--from", "a")
    c.submit("--from", "mean")
    outfold("ledger", c.save(), "--leaderboard", c.folder / "out.csv", 0.8123)
    outfold("ledger", c.save(), "--leaderboard", 1, 0.7)
    first, second = json.loads(outfold("ledger", c.save(), "--json").stdout)
    assert (first["chosen"], first["leaderboard"], second["leaderboard"]) == ("a", 0.7, 0.8123)
    assert first["sha256"] != second["sha256"]
    assert first["recipe_text"] == c.save().read_text()
    line = outfold("ledger", c.save()).stdout.splitlines()[-1]
    assert f"{c.board()['mean']['score']:.4f}" in line
    assert line.endswith("0.8123")
    assert len(line) <= 80


def test_a_stage_that_the_folds_come_from_is_planned_and_kept_like_any_other(tmp_path):
    c = Competition(tmp_path, rows=20)
    (tmp_path / "images").mkdir()
    for id_ in c.ids:
        Image.new("RGB", (16, 16)).save(tmp_path / f"images/{id_}.png")
    c.recipe["data"]["images"], c.recipe["folds"] = "images", {"group_overlaps": True}
    assert c.stale().startswith("would run overlapping images")
    assert not (tmp_path / "outfold-work").exists()
    c.board()
    assert outfold("clean", c.save(), "--yes").stdout == "Unused: 0.0 MB in 0 stages\n"
    assert c.stale() == "Everything is up to date.\n"
