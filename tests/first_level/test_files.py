import bz2
import gzip
import re

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oof import OutfoldError
from oof.data.files import read_sheet, write_sheet
from tests.competition import Competition, outfold, read

FILES = ("train.csv", "sample.csv", "own.csv", "oof_a.csv", "test_a.csv")
SAVED_AS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "padded header": lambda text: (
        " " + text.replace(",", " , ", text.partition("\n")[0].count(","))
    ),
    "padded cells": lambda text: text.replace(",", ", "),
    "upper-case header": lambda text: re.sub("^.*", lambda line: line[0].upper(), text),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n", 3) + ",\n \n",
    "title": lambda text: "Exported on 2 January, by the team\n\n" + text,
    "padded title": lambda text: "Results" + "," * text.partition("\n")[0].count(",") + "\n" + text,
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "no last newline": lambda text: text.rstrip("\n"),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_files_as_people_save_them_give_the_clean_result(competition, variant):
    competition.write("own.csv", pd.DataFrame({"id": competition.ids, "fold": competition.folds}))
    competition.recipe["folds"] = {"file": "own.csv"}
    clean = competition.submit()
    for name in FILES:
        path = competition.folder / name
        path.write_bytes(SAVED_AS[variant](path.read_text()).encode())
    assert competition.stale() == "Everything is up to date.\n"
    assert competition.submit().rename(columns=str.lower).equals(clean)


def test_labels_keep_the_recipes_spelling(tmp_path):
    c = Competition(tmp_path, per_label=True)
    c.write("train.csv", read(tmp_path / "train.csv").rename(columns=str.upper))
    assert list(c.submit("--probabilities")) == ["id", *c.labels]


def test_a_recipe_may_have_a_byte_order_mark_and_crlf(competition):
    clean = outfold("board", recipe := competition.save()).stdout
    recipe.write_bytes(b"\xef\xbb\xbf\r\n" + recipe.read_bytes().replace(b"\n", b"\r\n"))
    assert outfold("board", recipe).stdout == clean


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("", "is empty"),
        ("inf", "not a finite"),
        ("nan", "not a finite"),
        ("1.7", "not a probability"),
        ("0.1,0.2", "6 cells"),
    ],
)
def test_a_bad_cell_is_refused_with_its_file_and_line(competition, cell, problem):
    path = competition.folder / "oof_a.csv"
    lines = path.read_text().splitlines()
    lines[6] = re.sub(",[^,]*", f",{cell}", lines[6], count=1)
    path.write_text("\n".join(["A title", "", *lines, ""]))
    assert re.search(f"oof_a.csv, line 9.*{problem}", competition.refusal())


def test_repeated_ids_and_cut_off_files_are_refused(competition):
    path = competition.folder / "oof_a.csv"
    text = path.read_text()
    path.write_text(text.replace("row7,", "row2,"))
    assert "line 9, column 'id': the id 'row2' is also on line 4" in competition.refusal()
    path.write_text(text[:-45])
    assert "line 301: the file is cut off" in competition.refusal()
    (competition.folder / "a.csv.gz").write_bytes(gzip.compress(text.encode())[:-200])
    assert "a.csv.gz: damaged or cut off" in competition.refusal("--set", "base.a.oof=a.csv.gz")
    (competition.folder / "a.csv.bz2").write_bytes(bz2.compress(text.encode("utf-16")))
    assert "not UTF-8" in competition.refusal("--set", "base.a.oof=a.csv.bz2")


def test_a_number_that_may_be_a_thousand_is_not_guessed(tmp_path):
    (tmp_path / "f.csv").write_text("id;x\na;1,234\nb;12\n")
    with pytest.raises(OutfoldError, match="line 2"):
        read_sheet(tmp_path / "f.csv").numbers(["x"])


def test_odd_ids_and_labels_reach_the_submission_unchanged(tmp_path):
    ids = ("007", "7", "07", "NA", "null", "1e3", "1.2.826.0.1", "0.50")
    labels = ("a,b", "x:y", "[z]", "a<1", "a b", "a_b", "None", "猫", "^a.*$", "*")
    wide = Competition(tmp_path / "wide", labels=labels, first_ids=ids, per_label=True)
    del wide.recipe["stack"]
    submission = wide.submit("--from", "stack")
    assert submission.columns.tolist() == ["id", *labels]
    assert submission.id.tolist() == wide.test_ids
    assert wide.probabilities("--from", "a") == pytest.approx(wide.test["a"].iloc[:, 1:].to_numpy())
    tags = Competition(tmp_path / "tags", labels=labels[:4] + labels[5:], first_ids=ids)
    assert set(" ".join(tags.submit().tags).split()) == set(tags.labels)


def test_repeated_tags_count_once_and_truth_may_hold_two(tmp_path):
    tags, wide = Competition(tmp_path / "tags"), Competition(tmp_path / "wide", per_label=True)
    clean, labels = tags.board(), read(tags.folder / "train.csv")
    assert (labels.tags == "").any()
    tags.write("train.csv", labels.assign(tags=labels.tags.str.replace("road", "road  road")))
    wide.write("train.csv", wide.frame(wide.ids, wide.y * [1, 2, 1, 1]))
    assert tags.board() == wide.board() == clean


def test_ambiguous_tags_name_the_key_that_settles_them(competition):
    clean, labels = competition.board(), read(competition.folder / "train.csv")
    competition.write("train.csv", labels.assign(tags=labels.tags.str.replace(" ", "|")))
    assert "[data] separator" in competition.refusal()
    assert competition.board("--set", "data.separator=|") == clean
    assert competition.submit("--set", "data.separator=|").tags.str.contains("d r").any()
    del competition.recipe["data"]["sample_submission"]  # whose spaces it followed
    tags = competition.submit("--set", "data.separator=|").tags
    assert tags.str.contains("d|r", regex=False).any()
    competition.write(
        "train.csv", labels.assign(tags=[*labels.tags[:9].str.title(), *labels.tags[9:]])
    )
    assert "[data] classes" in competition.refusal()
    assert competition.board("--set", f"data.classes={list(competition.labels)}") == clean


cells = st.text(st.characters(codec="utf-8", exclude_categories=["C", "Z"]), min_size=1, max_size=6)


@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=5),
    st.sampled_from(["csv", "csv.gz", "csv.zip", "parquet"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, rows, suffix):
    path = tmp_path_factory.mktemp("sheets") / f"sheet.{suffix}"
    write_sheet(path, pl.DataFrame(rows, ["id", "tags"], orient="row"))
    sheet = read_sheet(path, "id")
    assert list(zip(sheet.text("id"), sheet.text("tags"), strict=True)) == rows
