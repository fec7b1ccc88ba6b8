import base64
import re
from xml.etree import ElementTree

import pytest

from tests.browser import assert_a_browser_draws
from tests.competition import Competition, outfold

ODD = ("<script>alert(1)</script>", r"$\frac{$", "_hidden", "猫 & co")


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
    assert {*ODD, "<b>a"} <= {text for chart in charts for text in chart.itertext()}
    assert_a_browser_draws(tmp_path / "report.html", 10)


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
    assert_a_browser_draws(tmp_path / "report.html", 8)
