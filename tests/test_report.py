import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len
from sklearn.metrics import confusion_matrix

from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from ensemble.report.confusion import confusion
from ensemble.report.wrong_labels import likely_wrong
from ensemble.tasks.tables.findings import findings
from oof.data.images_decode import to_colour_bytes
from oof.targets import TARGETS, Truth
from tests.browser import assert_a_browser_draws
from tests.competition import Competition, outfold, read, simulate

ODD = ("<script>alert(1)</script>", r"$\frac{$", "_hidden", "猫 & co", "a\x0bb")


@pytest.mark.slow
def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    c = Competition(
        tmp_path,
        labels=ODD,
        per_label=True,
        first_ids=tuple(f"<i>{n}" for n in range(300)),
        test_rows=300,
    )
    c.recipe["base"]["<b>a"] = c.recipe["base"].pop("a")
    c.submit()
    outfold("ledger", c.save(), "--leaderboard", 1, 0.8)
    outfold("report", c.save())
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not re.search('<script|<i>|<b>a|(src|href)="(?!data:)', page)
    assert "&lt;script&gt;alert(1)" in page
    assert "&lt;i&gt;" in page
    charts = [
        ElementTree.fromstring(base64.b64decode(svg))
        for svg in re.findall('svg\\+xml;base64,([^"]*)', page)
    ]
    assert {*ODD[:4], "a\ufffdb", "<b>a"} <= {text for chart in charts for text in chart.itertext()}
    assert_a_browser_draws(tmp_path / "report.html", 10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "labels"), [("multiclass", "abc"), ("binary", "a"), ("regression", "a")]
)
def test_each_kind_of_table_task_has_a_report(tmp_path, task, labels):
    c = Competition(tmp_path, task, labels=tuple(labels))
    board = outfold("board", c.save()).stdout
    assert max(map(len, board.splitlines())) <= 80
    outfold("report", c.save())
    chosen = re.search(r"Chosen: (\w+)", board)[1]
    assert f"Submit <b>{chosen}</b>" in (tmp_path / "report.html").read_text("utf-8")
    assert_a_browser_draws(tmp_path / "report.html", 7)


def page_of(c):
    outfold("report", c.save())
    return (c.folder / "report.html").read_text("utf-8")


def test_folds_with_no_score_and_missing_images_leave_the_rest(tmp_path):
    c = Competition(tmp_path, "binary", labels=("a",), rows=60)
    c.write("train.csv", c.frame(c.ids, (np.arange(60) < 3)[:, None].astype(int)))
    (tmp_path / "images").mkdir()
    c.recipe["data"]["images"] = "images"
    page = page_of(c)
    assert re.search(r"There is no auc for fold \d, fold \d\.", page)
    assert page.count("<figcaption>") == 12


@pytest.mark.parametrize(
    ("kept", "names"), [([1, 3], ["fold 1", "fold 3"]), ([2], [f"part {n}" for n in range(1, 6)])]
)
def test_folds_keep_their_numbers_unless_the_rows_are_split_again(competition, kept, names):
    c = competition
    c.recipe["folds"] = {"file": c.write("folds.csv", c.oof["a"][["id"]].assign(fold=c.folds))}
    for name in "ab":
        c.write(f"oof_{name}.csv", c.oof[name][np.isin(c.folds, kept)])
    page = page_of(c)
    assert re.findall(r"<th>(\w+ \d)</th>", page) == names
    assert f"only these {60 * len(kept)} of the 300" in page


def texts_of(page, title):
    (svg,) = re.findall(f'base64,([^"]*)" alt="{title}"', page)
    return set(ElementTree.fromstring(base64.b64decode(svg)).itertext())


@pytest.mark.slow
def test_many_folds_and_tables_all_show_and_metadata_is_weighed(tmp_path):
    c, random = Competition(tmp_path, "binary", labels=("a",), rows=600), np.random.default_rng(0)
    c.recipe["base"] = {f"m{n}": c.recipe["base"]["ab"[n % 2]] for n in range(11)}
    hint = np.r_[c.y[:, 0], np.zeros(40)] + random.normal(0, 0.4, 640)
    about = pd.DataFrame({"id": c.ids + c.test_ids, "hint": hint, "noise": random.random(640)})
    c.recipe["data"]["metadata"] = c.write("about.csv", about)
    c.recipe["stack"]["features"], c.recipe["folds"] = ["hint", "noise"], {"k": 12}
    page = page_of(c)
    assert re.findall(r"<th>fold (\d+)</th>", page) == list(map(str, range(12)))
    assert texts_of(page, "Test against out-of-fold predictions") >= set(c.recipe["base"])
    assert re.search(r"loss of linear falls from .* too much to be luck", page)
    gains = findings(open_job(Options(c.save()))).metadata.each
    assert gains["hint"][0] > 10 * abs(gains["noise"][0])
    assert_a_browser_draws(tmp_path / "report.html", 8)


def test_a_lone_table_of_tiny_values_has_no_empty_charts_and_keeps_its_digits(tmp_path):
    c = Competition(tmp_path, "regression", labels=("a",))
    for name, frame in {"train": c.frame(c.ids, c.y), "oof_a": c.oof["a"]}.items():
        c.write(f"{name}.csv", frame.set_index("id") * 1e-7, index=True)
    c.recipe["base"], c.recipe["stack"] = {"a": {"oof": "oof_a.csv"}}, {"learners": []}
    page = page_of(c)
    assert re.search(r"rmse of about 1\.\d{2,3}e-06", page)
    assert not re.search("<td>(logit_mean|hill_climb)|RMSE by target|<h3>Weights|0.0000", page)


@pytest.mark.parametrize("task", ["multiclass", "multilabel", "regression"])
def test_labels_that_were_changed_lead_the_list_of_wrong_ones(task):
    y, (p, _) = simulate(task, 2000)
    errors = np.abs(p - y).max(axis=1)
    changed = np.argsort(errors)[:30]  # rows that the model is sure of
    wrong = {"multiclass": np.roll(y, 1, axis=1), "multilabel": 1 - y, "regression": y + 200}
    y[changed] = wrong[task][changed]
    ids = list(map(str, range(2000)))
    found = likely_wrong(Truth(ids, tuple("abcd"), y.astype("float32"), TARGETS[task]), p)
    assert found["id"].n_unique() < 700
    assert np.isin(found["id"][:25].cast(int), changed).mean() > 0.5


def test_the_list_of_wrong_labels_holds_no_formula_and_an_edited_one_stays(tmp_path):
    c = Competition(tmp_path, first_ids=tuple(f"=A{n}" for n in range(300)), test_rows=300)
    c.recipe["stack"]["learners"], file = [], tmp_path / "report-wrong-labels.csv"
    page = page_of(c)
    assert read(file).id.str.startswith("'=A").all()
    assert f"with confidence: {len(read(file))}." in page
    file.write_text("my notes")
    assert file.name not in page_of(c)
    assert file.read_text() == "my notes"


@pytest.mark.parametrize("classes", [3, 40])
def test_the_confusion_matrix_is_scikit_learns(classes):
    y, (p, _) = simulate("multiclass", 900, classes)
    labels = tuple(map(str, range(classes)))
    found = confusion(Truth([], labels, y, TARGETS["multiclass"]), p, None)
    shown = [int(name) for name in found.rows if name.isdigit()]
    expected = confusion_matrix(y.argmax(axis=1), p.argmax(axis=1), labels=shown)
    assert (found.counts[: len(shown), : len(shown)] == expected).all()
    assert found.counts.sum() == 900


@pytest.mark.parametrize(("low", "high"), [(-1000, 400), (-30, -5), (0.5, 0.52)])
def test_thumbnails_of_any_range_run_from_black_to_white(low, high):
    shown = to_colour_bytes(np.linspace(low, high, 999, dtype=np.float32)[None, :, None])
    assert (np.diff(shown[0, :, 0].astype(int)) >= 0).all()
    assert shown.min() == 0
    assert shown.max() >= 254


def test_tables_in_the_terminal_fit_80_columns(tmp_path):
    c = Competition(tmp_path, "regression", labels=("猫" * 30,))
    for name, frame in {
        "train": c.frame(c.ids, c.y),
        "oof_a": c.oof["a"],
        "oof_b": c.oof["b"],
        "test_a": c.test["a"],
        "test_b": c.test["b"],
    }.items():
        c.write(f"{name}.csv", frame.set_index("id") * 1e4, index=True)
    c.recipe["base"]["[bold]" + "long" * 20] = c.recipe["base"].pop("a")
    outfold("submit", recipe := c.save(), "-o", tmp_path / ("long" * 20 + ".csv"))
    grid = ["stack.seeds=1,2", "stack.choose=mean,blend", "stack.linear.alpha=100000"]
    printed = [
        outfold("board", recipe),
        outfold("ledger", recipe, "--leaderboard", 1, 123456.7),
        outfold("sweep", recipe, *(f"--grid={axis}" for axis in grid)),
    ]
    lines = [line for result in printed for line in result.stdout.splitlines()]
    folds = outfold("folds", tmp_path / "train.csv", "-k", 10, "-o", tmp_path / "f.csv").stdout
    assert max(map(cell_len, lines + folds.splitlines()[:-1])) <= 80
    assert "[bold]long" in printed[0].stdout
    assert printed[1].stdout.count("123457") == 1
