"""The same table in another container or layout reads the same, or is refused by name."""

import gzip
import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oof import OutfoldError
from oof.data.files import read_sheet, read_sheets, write_sheet
from oof.data.names import locate

FRAME = pd.DataFrame({"id": ["007", "NA", "b"], "p": [0.123456789012, 1e-12, 1.0], "n": [1, 2, 3]})
VALUES = np.random.default_rng(0).dirichlet(np.ones(3), 6)


def sheet_of(tmp_path, text, *arguments):
    (tmp_path / "f.csv").write_text(text)
    return read_sheet(tmp_path / "f.csv", *arguments)


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("rows", [
    ["img0.jpg,pie", "img1.jpg,soup", "img2.jpg,cake"],
    ["0,1", "1,0", "2,1"],
    ["17,0.5", "4,12", "9,3.25"],
    ["alice,cat", "bob,dog", "carol,cat"],
    ["alice,file", "bob,saw", "carol,file"],
    ["575d24d81d,", "a266a2a9df,5051 5151", "75efad62c1,9 93"],
    ["train_0,haze primary", "train_1,clear road", "train_2,water"],
    ["cats/tom.png 0", "dogs/rex.png 1", "dogs/max.png 1"],
    ["a1\t-1", "a2\t1", "a3\t1"],
])  # fmt: skip
def test_labels_with_no_header_keep_their_first_row(tmp_path, rows):
    sheet = sheet_of(tmp_path, "\n".join(rows) + "\n")
    assert sheet.numbered and sheet.columns == ["id", "label"] and sheet.lines[0] == 1
    cells = zip(sheet.text("id"), sheet.text("label"), strict=True)
    assert list(map(sheet.dialect.separator.join, cells)) == rows


@pytest.mark.parametrize("text", [
    "image,cancer\na1,cancer\na2,normal\n",
    "name,cancer\nalice,cancer\nbob,normal\n",
    "photo,0,1,2\na1,0.2,0.3,0.5\na2,1,0,0\n",
    "photo,0.1,0.9\na1,0.2,0.3\na2,0.1,0.4\n",
    ",0,1\n0,0.5,0.5\n1,0.1,0.9\n",
    "0,1\n0.5,0.5\n0.1,0.9\n",
    "0\n0.5\n0.1\n",
    "img1,c1\nx7.jpg,0\nx8.jpg,1\n",
    "bird\nAmerican Crow\nBlue Jay\n",
    "who,what\nalice,cat\nbob,dog\n",
])  # fmt: skip
def test_headers_that_look_like_values_are_still_headers(tmp_path, text):
    sheet = sheet_of(tmp_path, text)
    assert not sheet.numbered and len(sheet) == 2


@pytest.mark.parametrize(
    "ids", [["a000", "a001"], ["0", "1"], ["IMG 1", "IMG 2"], ["x.jpg", "y.jpg"]]
)
def test_a_bare_list_is_all_ids(tmp_path, ids):
    assert sheet_of(tmp_path, "\n".join([*ids, ""]), "image").text("id") == ids


def test_rows_with_no_header_may_have_a_title_and_a_trailing_separator(tmp_path):
    sheet = sheet_of(tmp_path, "Made in May\n\na1;0;\na2;1;\n")
    assert sheet.frame.to_dict(as_series=False) == {"id": ["a1", "a2"], "label": ["0", "1"]}


def test_a_header_that_misses_a_column_is_not_taken_for_a_title(tmp_path):
    with pytest.raises(OutfoldError, match="line 2 holds values"):
        sheet_of(tmp_path, "cat,dog\na1,0.1,0.9\na2,0.3,0.7\na3,0.6,0.4\n")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["%.18e", "%.6f", "%10.6f", "%g"]),
    st.sampled_from([" ", ",", "\t", ", ", "  "]),
    st.integers(1, 3),
    st.booleans(),
)
def test_what_savetxt_writes_reads_as_its_array(tmp_path_factory, form, mark, width, named):
    path, names = tmp_path_factory.mktemp("text") / "oof.txt", list("abc"[:width])
    np.savetxt(path, VALUES[:, :width], form, mark, header=mark.join(names) * named)
    sheet = read_sheet(path, "id", fractions=True)
    assert sheet.columns == (names if named else list("012"[:width]))
    assert sheet.numbers(sheet.columns) == pytest.approx(VALUES[:, :width], abs=1e-6)


@pytest.mark.parametrize("name", ["f.feather", "f.xlsx", "f.parquet", "f.parquet.zip", "f.csv.zip"])
def test_every_container_gives_the_same_cells(tmp_path, name):
    path, kind = tmp_path / name, name.split(".")[1]
    content = io.BytesIO()
    frame = pl.DataFrame(FRAME.to_dict("list"))
    if kind == "xlsx":
        with pd.ExcelWriter(content) as book:
            pd.DataFrame({"Notes": ["made in May"]}).to_excel(book, sheet_name="about", index=False)
            FRAME.to_excel(book, sheet_name="rows", index=False, startrow=2, startcol=1)
    else:
        getattr(frame, f"write_{kind.replace('feather', 'ipc')}")(content)
    path.write_bytes(content.getvalue())
    if path.suffix == ".zip":
        extras = {"README.txt": "notes", f"__MACOSX/d/._{path.stem}": "junk", "d/": ""}
        zipped(path, extras | {f"d/{path.stem}": content.getvalue()})
    sheet = read_sheet(path)
    assert sheet.columns == ["id", "p", "n"] and sheet.text("n") == ["1", "2", "3"]
    assert sheet.ids("id") == FRAME["id"].tolist()
    assert sheet.numbers(["p"])[:, 0].tolist() == FRAME["p"].tolist()
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(OutfoldError, match="save it again"):
        read_sheet(path)


def test_a_workbook_without_its_reader_names_the_package(tmp_path, monkeypatch):
    FRAME.to_excel(tmp_path / "f.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(OutfoldError, match=r"f\.xlsx: .* pip install openpyxl$"):
        read_sheet(tmp_path / "f.xlsx")


def test_a_zip_of_several_tables_gives_them_all_or_none(tmp_path):
    path = zipped(tmp_path / "t.zip", {f"fold{k}.csv": f"id,p\na,{k}\n" for k in (10, 2)})
    assert [sheet.text("p") for sheet in read_sheets(path)] == [["2"], ["10"]]
    with pytest.raises(OutfoldError, match=r"'fold2\.csv', 'fold10\.csv'"):
        read_sheet(path)


def test_lists_and_categories_read_as_their_text(tmp_path):
    kinds = pl.Series(["7", "3"], dtype=pl.Categorical)
    write_sheet(tmp_path / "f.parquet", pl.DataFrame({"tags": [["a", "b"], []], "kind": kinds}))
    sheet = read_sheet(tmp_path / "f.parquet")
    assert sheet.text("tags") == ["['a', 'b']", "[]"]
    assert sheet.numbers(["kind"]).tolist() == [[7], [3]]


def test_a_cell_may_be_longer_than_the_csv_modules_limit(tmp_path):
    code = " ".join(f"{3 * start + 1} 2" for start in range(30_000))
    assert sheet_of(tmp_path, f'id,rle\na,{code}\n5" b,{code}').text("rle") == [code, code]


@pytest.mark.parametrize(
    "name", ["s.csv", "s.zip", "s.csv.gz", "s.csv.xz", "s.parquet", "s.feather"]
)
def test_an_output_is_reproducible_and_a_full_disk_is_one_plain_error(tmp_path, name, monkeypatch):
    path, frame = tmp_path / name, pl.DataFrame({"id": ["a"], "p": [0.5]})
    write_sheet(path, frame)
    first = path.read_bytes()
    monkeypatch.setattr(gzip.time, "time", lambda: 1e9)
    write_sheet(path, frame)
    assert path.read_bytes() == first and read_sheet(path).text("p") == ["0.5"]
    if Path("/dev/full").exists():
        write = Path.write_bytes
        monkeypatch.setattr(Path, "write_bytes", lambda _, data: write(Path("/dev/full"), data))
        with pytest.raises(OSError, match="No space"):
            write_sheet(path, frame.with_columns(p=0.1))
        assert path.read_bytes() == first and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("ids", "among", "expected"), [
    (["./train/b.jpg", "./train/a.jpg"], ["a", "b"], [1, 0]),
    (["C:\\data\\cat\\0.png", "C:\\data\\dog\\0.png"], ["dog/0", "cat/0"], [1, 0]),
    (["caf\u00e9", "tea"], ["tea", "cafe\u0301"], [1, 0]),
    (["test/0.jpg", "test/1.jpg"], ["train/0.jpg", "train/1.jpg"], [-1, -1]),
    (["cat/0.jpg", "dog/0.jpg"], ["0", "1"], [-1, -1]),
])  # fmt: skip
def test_ids_written_as_paths_match_only_where_that_is_clear(ids, among, expected):
    assert locate(ids, among).tolist() == expected
