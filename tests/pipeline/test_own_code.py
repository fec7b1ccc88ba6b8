"""A result is never kept under the key of other code than made it."""

import importlib
import os
import sys

import pytest

from ensemble.commands import actions
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from oof import OutfoldError, plugins
from oof.store import Stage, Store
from tests.competition import Competition, refusal

METRIC = "{}\ndef error(y, p):\n    return (abs(y - p) ** POWER).mean()\n"
READS_A_FILE = """
from pathlib import Path
DATA_FILES = ["tables/*.txt"]
POWER = float((Path(__file__).parent / "tables/power.txt").read_text())
"""


def with_metric(folder, files):
    c = Competition(folder, "regression", ("y",), rows=60)
    c.recipe["data"]["metric"], c.recipe["stack"]["learners"] = "mine:error", []
    write(c, files)
    return c


def write(c, files):
    """Within one second, so that Python's bytecode cache sees no edit of the same length."""
    for name, text in files.items():
        (file := c.folder / name).parent.mkdir(exist_ok=True)
        file.write_text(text)
        os.utime(file, ns=(0, 10**18 + 10**8 * sum(map(ord, text)) % 10**9))


def expected(c, power):
    return pytest.approx((abs(c.y - c.oof["a"][["y"]].to_numpy()) ** power).mean(), rel=1e-4)


@pytest.mark.parametrize(
    ("head", "edited", "form"),
    [
        ("from power import POWER", "power.py", "POWER = {}"),
        ("from lib import power\nPOWER = power.POWER", "lib/power.py", "POWER = {}"),
        ("import lib.empty\nPOWER = lib.POWER", "lib/__init__.py", "POWER = {}"),
        (READS_A_FILE, "tables/power.txt", "{}"),
    ],
)
def test_an_edit_is_noticed_within_one_process(tmp_path, head, edited, form):
    c = with_metric(tmp_path, {"mine.py": METRIC.format(head), "lib/empty.py": ""})
    for power in (2, 3):
        write(c, {edited: form.format(power)})
        assert c.board()["a"]["score"] == expected(c, power)


def test_a_new_file_in_a_listed_folder_is_noticed(tmp_path):
    head = READS_A_FILE.partition("DATA")[0] + 'DATA_FILES = ["tables"]\n'
    head += 'POWER = 1 + len(list(Path(__file__).with_name("tables").iterdir()))'
    c = with_metric(tmp_path, {"mine.py": METRIC.format(head)})
    for power in (2, 3):
        write(c, {f"tables/{power}.txt": ""})
        assert c.board()["a"]["score"] == expected(c, power)


def test_two_recipes_may_each_have_a_module_of_one_name(tmp_path):
    for power in (2, 3):
        c = with_metric(tmp_path / str(power), {"mine.py": METRIC.format(f"POWER = {power}")})
        assert c.board()["a"]["score"] == expected(c, power)


def test_a_module_that_the_user_imported_before_an_edit_is_imported_again(tmp_path, monkeypatch):
    c = with_metric(tmp_path, {"mine.py": METRIC.format("POWER = 2")})
    monkeypatch.syspath_prepend(tmp_path)
    plugins.search_in(tmp_path / "elsewhere")
    sys.modules.pop("mine", None)
    assert importlib.import_module("mine").POWER == 2
    (tmp_path / "mine.py").write_text(METRIC.format("POWER = 3"))
    assert c.board()["a"]["score"] == expected(c, 3)


def test_the_recipes_module_wins_over_a_loose_one_of_its_name(tmp_path, monkeypatch):
    other, c = (
        with_metric(tmp_path / str(power), {"mine.py": METRIC.format(f"POWER = {power}")})
        for power in (2, 3)
    )
    monkeypatch.syspath_prepend(other.folder)  # as a notebook's folder is
    plugins.search_in(tmp_path)
    sys.modules.pop("mine", None)
    assert importlib.import_module("mine").POWER == 2
    assert c.board()["a"]["score"] == expected(c, 3)


def test_code_edited_during_a_run_counts_from_the_next(tmp_path):
    late = "def error(y, p):\n    from power import POWER\n    return (abs(y - p) ** POWER).mean()"
    c = with_metric(tmp_path, {"mine.py": late, "power.py": "POWER = 2"})
    job = open_job(Options(c.save()))
    assert job.goals
    write(c, {"power.py": "POWER = 3"})
    sys.modules.pop("power", None)  # as in a worker that starts now
    actions.update(job)
    assert job.board().entries[0].score == expected(c, 2)
    assert c.board()["a"]["score"] == expected(c, 3)


def test_a_data_file_edited_during_a_run_stops_it(tmp_path):
    c = with_metric(tmp_path, {"mine.py": METRIC.format(READS_A_FILE), "tables/power.txt": "2"})
    job = open_job(Options(c.save()))
    assert job.goals
    write(c, {"tables/power.txt": "3"})
    with pytest.raises(OutfoldError, match=r"power\.txt: it changed during the run"):
        actions.update(job)


def test_copied_code_takes_its_data_files_along(tmp_path):
    c = with_metric(tmp_path, {"mine.py": METRIC.format(READS_A_FILE), "tables/power.txt": "2"})
    plugins.search_in(c.folder)
    plugins.copy_code("mine:error", copy := tmp_path / "copy")
    assert {file.name for file in copy.rglob("*.*")} == {"mine.py", "power.txt"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [('DATA_FILES = ["gone.txt"]', "no file 'gone.txt'"), ("DATA_FILES = [str(1)]", "line 1")],
)
def test_a_bad_list_of_data_files_is_refused(tmp_path, line, cause):
    assert (
        cause in with_metric(tmp_path, {"mine.py": METRIC.format(f"{line}\nPOWER = 2")}).refusal()
    )


@pytest.mark.parametrize("name", ["mine.py", "tables/power.txt"])
def test_force_replaces_neither_code_nor_its_data(tmp_path, name):
    c = with_metric(tmp_path, {"mine.py": METRIC.format(READS_A_FILE), "tables/power.txt": "2"})
    assert "is an input" in refusal("submit", c.save(), "-o", c.folder / name, "--force")


def test_an_import_from_above_the_package_may_fail(tmp_path):
    tolerant = "try:\n    from ..absent import POWER\nexcept ImportError:\n    POWER = 2"
    files = {"mine.py": METRIC.format("from lib.power import POWER"), "lib/power.py": tolerant}
    c = with_metric(tmp_path, files)
    assert c.board()["a"]["score"] == expected(c, 2)


def test_a_refused_result_leaves_no_checkpoint_to_go_on_from(tmp_path):
    def refuse():
        raise OutfoldError("a data file changed")

    stage = Stage("models", "fit", 1, {}, lambda out: (out / "checkpoint").touch())
    with pytest.raises(OutfoldError):
        Store(tmp_path).builder(stage)(refuse)
    assert not list(tmp_path.rglob("checkpoint"))


@pytest.mark.parametrize("others", [{}, {"lib/__init__.py": ""}])
def test_the_recipes_plain_folder_wins_over_a_package_of_its_name(tmp_path, monkeypatch, others):
    mine = {"mine.py": METRIC.format("from lib.power import POWER")}
    other = with_metric(tmp_path / "other", mine | others | {"lib/power.py": "POWER = 2"})
    monkeypatch.syspath_prepend(other.folder)
    assert other.board()["a"]["score"] == expected(other, 2)
    c = with_metric(tmp_path / "this", mine | {"lib/power.py": "POWER = 3"})
    assert c.board()["a"]["score"] == expected(c, 3)


def test_outfold_is_not_own_code_beside_a_recipe_in_its_clone(tmp_path):
    (tmp_path / "ensemble").mkdir()
    (tmp_path / "ensemble/__init__.py").touch()
    (tmp_path / "uses_outfold.py").write_text("import ensemble\n")
    plugins.search_in(tmp_path)
    assert list(map(str, plugins.own_files("uses_outfold"))) == ["uses_outfold.py"]
