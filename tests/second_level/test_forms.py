"""A submission has the form that its sample asks for, and the board's score is that form's."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ensemble.commands import actions
from ensemble.commands.checking import check_file, score_file
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from ensemble.submissions.sample import Sample
from ensemble.tasks import TABLE_TASKS
from ensemble.tasks.tables.formats import with_long_form
from oof.targets import TARGETS, Truth
from tests.competition import Competition, outfold, read

LABELS = ("cloud", "road", "tree", "water")
NUMBERED = {"fbeta:B": "fbeta:0.5", "pauc:T": "pauc:0.8", "map:K": "map:3"}


def wide(*columns, value=0.5):
    return lambda ids: pd.DataFrame({"id": ids, **dict.fromkeys(columns, value)})


def long(*names, mark="__"):
    rows = lambda ids: [f"{id_}{mark}{name}" for name in names for id_ in ids]  # noqa: E731
    return lambda ids: pd.DataFrame({"id": rows(ids), "target": 0.0})


def jaccard(y_true, y_pred):
    return (y_true & y_pred).sum() / (y_true | y_pred).sum()


def worst_recall(y_true, y_pred):
    return (np.bincount(y_true, y_true == y_pred) / np.bincount(y_true)).min()


def is_decided(task, name):
    catalogue = TABLE_TASKS[task].metrics
    return name.startswith(("fbeta", "map")) or getattr(catalogue.plain.get(name), "decided", False)


def metrics_of(task, keep=lambda decided, name: True):
    names = [NUMBERED.get(name, name) for name in TABLE_TASKS[task].metric_names()]
    return [name for name in names if keep(is_decided(task, name), name)]


TAGS = metrics_of("multilabel", lambda decided, name: decided)
CLASSES = metrics_of("multiclass", lambda decided, name: decided)
OF_COLUMNS = [name for name in metrics_of("multilabel") if name != "map:3"]
# form: the task, its labels, the sample, and every metric that can score that form
FORMS = {
    "tags": ("multilabel", LABELS, wide("tags", value="road"), [*TAGS, f"{__name__}:jaccard"]),
    "flags": ("multilabel", LABELS, wide(*LABELS[::-1]), metrics_of("multilabel")),
    "some flags": ("multilabel", LABELS, wide("water", "road"), OF_COLUMNS),
    "long flags": ("multilabel", LABELS, long(*LABELS, mark="_"), ["logloss", "f2", "auc"]),
    "class": (
        "multiclass",
        LABELS,
        wide("tags", value="road"),
        [*CLASSES, f"{__name__}:worst_recall"],
    ),
    "classes": ("multiclass", LABELS, wide(*LABELS[::-1]), metrics_of("multiclass")),
    "one of the classes": ("multiclass", LABELS, wide("tree"), ["auc", "logloss", "mcc"]),
    "ranked": ("multiclass", LABELS, wide("tags", value="road tree water"), ["map:3"]),
    "places": ("multiclass", LABELS, wide("first", "second", "third", value="road"), ["map:3"]),
    "yes or no": ("binary", ["value"], wide("value"), [*metrics_of("binary"), "neg_log_loss"]),
    "number": ("regression", ["value"], wide("value", value=0), metrics_of("regression")),
    "numbers": ("regression", LABELS, wide(*LABELS, value=0), ["rmse", "mae", "r2", "rmsle"]),
    "one of the numbers": ("regression", LABELS, wide("road", value=0), ["mae", "rmsle"]),
    "long numbers": ("regression", LABELS, long("water", "cloud"), ["r2", "mae"]),
}
QUICK = ("ranked", "one of the classes", "long numbers")


def competition_of(folder, form, rows=300):
    task, labels, sample, _ = FORMS[form]
    c = Competition(folder, task, labels, rows=rows)
    if form == "number":  # whole grades, so that every metric suits them
        c.write("train.csv", c.frame(c.ids, np.round(c.y / 20)))
        for name in "ab":
            for side, tables in (("oof", c.oof), ("test", c.test)):
                c.write(f"{side}_{name}.csv", tables[name].assign(value=tables[name].value / 20))
    c.write("sample.csv", sample(c.test_ids))
    c.recipe["stack"] = {"learners": [], "choose": "a"}
    return c


def sent(path):
    """A copy in another folder, where nothing records that outfold wrote it."""
    (path.parent / "sent").mkdir(exist_ok=True)
    return Path(shutil.copy(path, path.parent / "sent"))


def held_out_file(job, path):
    """Each fold's rows as `submit` would write them, had it been fitted on the other folds."""
    shared, spec, p = job.shared, job.spec(), job.candidates()["a"]
    (rule,) = job.rules.values()
    decisions = rule(shared.truth.y, p, shared.folds, shared.truth.cell_weights)
    frames = []
    for fold, decision in enumerate(decisions[1:]):
        rows = shared.folds == fold
        ids = np.array(shared.truth.ids)[rows].tolist()
        frames.append(spec.model_copy(update={"decision": decision}).frame(ids, p[rows], False))
    pl.concat(frames).write_csv(path)
    return path


@pytest.mark.parametrize(
    "form", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in FORMS]
)
def test_the_boards_score_is_the_score_of_the_written_file(tmp_path, form):
    c, (task, _, _, metrics) = competition_of(tmp_path, form), FORMS[form]
    files = (tmp_path / "out.csv", tmp_path / "sample.csv")
    for metric in metrics:
        c.recipe["data"]["metric"], c.recipe["decide"] = metric, {}
        richest = list(open_job(Options(c.save())).rules)[-1]
        c.recipe["decide"] = {"rule": richest or "plain"}
        job = open_job(Options(c.save(), jobs=1))
        actions.submit(job, files[0])
        held_out = held_out_file(job, tmp_path / "held_out.csv")
        found = score_file(held_out, tmp_path / "train.csv", metric, task)
        assert found == pytest.approx(job.board().chosen.score, rel=1e-5), metric
        assert list(read(files[0]).id) == list(read(files[1]).id)
        assert not check_file(sent(files[0]), files[1]), metric
        assert not check_file(sent(files[0]), files[1], tmp_path / "train.csv"), metric
    assert not check_file(files[1], files[1], tmp_path / "train.csv")


def test_weights_and_unknown_cells_reach_the_board_as_they_reach_score(tmp_path):
    c, random = competition_of(tmp_path, "flags"), np.random.default_rng(0)
    y = np.where(random.random(c.y.shape) < 0.2, -1, c.y)
    c.write("train.csv", c.frame(c.ids, y).assign(w=random.integers(0, 4, len(y))))
    given = {"weight": "w", "label_weights": {"road": 3}, "unknown": ["-1"]}
    c.recipe["data"] |= given | {"target": list(LABELS)}
    for metric, rule in (("f2", "per_class"), ("logloss", "plain")):
        c.recipe["data"]["metric"], c.recipe["decide"] = metric, {"rule": rule}
        actions.update(job := open_job(Options(c.save(), jobs=1)))
        file = held_out_file(job, tmp_path / "held_out.csv")
        found = score_file(file, tmp_path / "train.csv", metric, **given)
        assert found == pytest.approx(job.board().chosen.score, rel=1e-5)


def named_classes(folder):
    """A binary target whose positive class, `cancer`, sorts first."""
    c = Competition(folder, "binary", ["value"])
    c.write(
        "train.csv", pd.DataFrame({"id": c.ids, "value": np.where(c.y, "cancer", "normal")[:, 0]})
    )
    for name in "ab":
        for side, tables in (("oof", c.oof), ("test", c.test)):
            p = tables[name].value
            c.write(f"{side}_{name}.csv", tables[name][["id"]].assign(cancer=p, normal=1 - p))
    c.recipe["stack"] = {"learners": [], "choose": "a"}
    return c


@pytest.mark.parametrize(
    ("column", "is_cancer"),
    [("cancer", True), ("Prob_Cancer", True), ("not_normal", True), ("is_normal", False)],
)
def test_a_binary_samples_column_may_name_either_class(tmp_path, column, is_cancer):
    c = named_classes(tmp_path)
    c.write("sample.csv", wide(column)(c.test_ids))
    p = c.test["a"].value if is_cancer else 1 - c.test["a"].value
    np.testing.assert_allclose(c.submit()[column].astype(float), p, atol=1e-5)


@pytest.mark.parametrize(("example", "cells"), [("normal", ["normal", "cancer"]), (0, ["0", "1"])])
def test_decisions_are_spelt_as_the_sample_spells_them(tmp_path, example, cells):
    c = named_classes(tmp_path)
    c.write("sample.csv", wide("cancer", value=example)(c.test_ids))
    c.recipe["data"]["metric"], c.recipe["decide"] = "accuracy", {"rule": 0.5}
    assert list(c.submit().cancer) == [cells[int(p > 0.5)] for p in c.test["a"].value]


def test_a_sample_that_names_another_target_gets_that_one_or_a_stop(tmp_path):
    c = competition_of(tmp_path, "one of the numbers")
    np.testing.assert_allclose(c.submit().road.astype(float), c.test["a"].road, rtol=1e-5)
    c.write("sample.csv", wide("price")(c.test_ids))
    assert "'price' are not the labels" in c.refusal()
    c.write("sample.csv", wide("road")(c.test_ids))
    c.recipe["data"]["target"] = "cloud"
    assert 'set [data] target = "road"' in c.refusal()


def test_numbered_classes_go_by_name_in_whatever_order_the_sample_has_them(tmp_path):
    labels = tuple(map(str, range(12)))
    c = Competition(tmp_path, "multiclass", labels)
    c.write("sample.csv", wide(*sorted(labels))(c.test_ids))
    c.recipe["data"]["metric"], c.recipe["stack"] = "logloss", {"learners": [], "choose": "a"}
    written = c.submit()
    assert list(written)[1:5] == ["0", "1", "10", "11"]
    np.testing.assert_allclose(written["10"].astype(float), c.test["a"]["10"], atol=1e-5)


def test_a_ranked_sample_gets_the_likeliest_classes_in_order(tmp_path):
    c = competition_of(tmp_path, "ranked")
    assert 'set [data] metric = "map:3"' in c.refusal()
    order = np.argsort(-c.test["a"][list(LABELS)].to_numpy())[:, :3]
    for metric in ("map:3", "logloss"):
        c.recipe["data"]["metric"] = metric
        assert list(c.submit().tags) == [" ".join(row) for row in np.array(LABELS)[order]]


def test_ids_that_only_look_like_the_long_form_are_images(tmp_path):
    ids = tuple(f"slide{number // 4}_{number % 4}" for number in range(40))
    c = Competition(tmp_path, "multiclass", tuple("0123"), rows=40, first_ids=ids)
    c.recipe["stack"] = {"learners": [], "choose": "a"}
    assert set(c.submit().tags) == set("0123")


def test_numbered_ids_are_not_the_long_form_of_numbered_classes():
    truth = Truth(["a", "b"], tuple(map(str, range(100))), np.empty(0), TARGETS["multiclass"])
    for rows in (60, 100, 500):
        sample = Sample(["id", "label"], "id", [f"test_{row}" for row in range(rows)])
        assert with_long_form(sample, truth) == sample
    sample = Sample(["id", "p"], "id", [f"{id_}_{label}" for id_ in "xy" for label in truth.labels])
    assert with_long_form(sample, truth).ids == ["x", "y"]


def test_init_takes_a_long_sample_to_ask_for_probabilities(tmp_path):
    competition_of(tmp_path, "long flags")
    files = ("--oof", tmp_path / "oof_*", "--sample", tmp_path / "sample.csv")
    written = outfold("init", tmp_path / "train.csv", *files, "-o", tmp_path / "new.toml").stdout
    assert 'metric = "auc"' in written


def test_an_export_writes_the_long_form_in_the_samples_order(tmp_path):
    c = competition_of(tmp_path, "long numbers")
    written = c.submit()
    outfold("export", c.save(), "-o", tmp_path / "model")
    tables = [f"--table={name}={tmp_path}/test_{name}.csv" for name in "ab"]
    sample = ("--sample", tmp_path / "sample.csv")
    outfold("predict", tmp_path / "model", *tables, *sample, "-o", tmp_path / "new.csv")
    assert read(tmp_path / "new.csv").equals(written)
    np.testing.assert_allclose(written.target[:40].astype(float), c.test["a"].water, rtol=1e-5)


def test_a_truth_in_long_form_scores_as_the_wide_one_does(tmp_path):
    c = competition_of(tmp_path, "long numbers")
    c.submit()
    rows = read(tmp_path / "truth.csv").melt("id", ["water", "cloud"], value_name="target")
    c.write("long.csv", rows.assign(id=rows.id + "__" + rows.variable)[["id", "target"]])
    scores = [
        score_file(tmp_path / "out.csv", tmp_path / f, "r2") for f in ("truth.csv", "long.csv")
    ]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("by_position", [False, True])
def test_a_sample_that_repeats_an_id_is_filled_as_it_is(tmp_path, by_position):
    c, rows = competition_of(tmp_path, "yes or no"), [0, 1, 0, *range(2, 40)]
    c.write("sample.csv", read(tmp_path / "sample.csv").iloc[rows])
    if by_position:
        np.save(tmp_path / "test_a.npy", c.test["a"].value[rows])
        c.recipe["base"]["a"] |= {"test": "test_a.npy", "order": "train"}
    written = c.submit()
    assert list(written.id) == list(c.test["a"].id[rows])
    np.testing.assert_allclose(written.value.astype(float), c.test["a"].value[rows], atol=1e-5)
    assert not check_file(tmp_path / "out.csv", tmp_path / "sample.csv")
    assert score_file(tmp_path / "out.csv", tmp_path / "truth.csv", "auc") > 0.6
    c.write("out.csv", written.drop_duplicates())
    assert "missing ids (1)" in check_file(tmp_path / "out.csv", tmp_path / "sample.csv")[0]


def soft_f1(y_true, y_pred):
    return 2 * (y_true * y_pred).sum() / (y_true + y_pred).sum()


def test_a_function_that_takes_probabilities_scores_them_and_is_given_decisions(tmp_path):
    c, name = competition_of(tmp_path, "yes or no"), f"{__name__}:soft_f1"
    c.recipe["data"]["metric"] = name
    assert set(c.submit().value) == {"0", "1"}
    expected = soft_f1(read(tmp_path / "truth.csv").value.astype(int), c.test["a"].value)
    assert score_file(tmp_path / "test_a.csv", tmp_path / "truth.csv", name) == pytest.approx(
        expected
    )


def test_votes_are_submitted_as_probabilities(tmp_path):
    c, random = competition_of(tmp_path, "classes"), np.random.default_rng(0)
    votes = random.multinomial(10, c.oof["b"][list(LABELS)].to_numpy() * (1 - 1e-9))
    c.write("train.csv", c.frame(c.ids, votes))
    c.recipe["data"] |= {"target": list(LABELS), "metric": "kl"}
    del c.recipe["stack"]["choose"]
    written = c.submit()[list(LABELS)].astype(float)
    np.testing.assert_allclose(written.sum(axis=1), 1, atol=1e-5)
    assert written.min(axis=None) >= 0


@pytest.mark.parametrize(
    ("example", "cells", "problem"),
    [
        (0.5, ["tensor(0.31, device='cuda:0')", "0.2"], "not a number"),
        (0.5, ["3 1", "2 5"], "not a number"),
        (0, ["[0.69 0.31]", "[0.2 0.8]"], "not a number"),
        (0, ["any junk", "at all"], "not a number"),
        ("cloud road", ["['cloud', 'road']", "['tree']"], "printed array"),
        ("cloud", ["tensor(3)", "tensor(1)"], "printed array"),
        ("cloud", ["road", "nan"], "printed array or NaN"),
        ("", ["0.69 0.31", "0.2 0.8"], "printed array"),
        (0, ["3 1", "2"], None),
        ("Corn_(maize)___healthy", ["Corn_(maize)___rust", "American Crow"], None),
        (0, ["12.5", "-3"], None),
    ],
)
def test_check_without_labels_passes_no_junk(tmp_path, example, cells, problem):
    for name, values in (("sample.csv", example), ("out.csv", cells)):
        pd.DataFrame({"id": ["a", "b"], "label": values}).to_csv(tmp_path / name, index=False)
    found = check_file(tmp_path / "out.csv", tmp_path / "sample.csv")
    assert problem in found[0] if problem else not found


def test_check_holds_ranked_lists_to_the_classes_and_the_samples_length(tmp_path):
    c = competition_of(tmp_path, "ranked")
    cells = ["road raod tree", "cloud road tree water", *["tree road"] * 38]
    c.write("out.csv", pd.DataFrame({"id": c.test_ids, "tags": cells}))
    unknown, too_long = check_file(
        *(tmp_path / f"{name}.csv" for name in ("out", "sample", "train"))
    )
    assert "'raod'" in unknown
    assert "more than the sample's 3 classes (1)" in too_long


@pytest.mark.parametrize(("form", "example"), [("number", 0.5), ("class", 0)])
def test_check_passes_what_submit_wrote_where_the_sample_misleads(tmp_path, form, example):
    c, files = competition_of(tmp_path, form), (tmp_path / "out.csv", tmp_path / "sample.csv")
    c.write("sample.csv", wide("answer", value=example)(c.test_ids))
    written = c.submit()
    assert not check_file(*files)
    assert check_file(sent(files[0]), files[1])
    c.write("out.csv", written.assign(answer=["[0.2]", *written.answer[1:]]))
    assert "not a number" in check_file(*files)[0]


def test_votes_for_tags_are_scored_as_shares(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # `score` looks for modules there
    c, votes = competition_of(tmp_path, "flags"), np.random.default_rng(0).integers(0, 6, (300, 4))
    c.write("train.csv", c.frame(c.ids, votes).assign(voters=5))
    expected = np.square(c.oof["a"][list(LABELS)] - votes / 5).mean(axis=None)
    files = (tmp_path / "oof_a.csv", "--truth", tmp_path / "train.csv")
    printed = outfold("score", *files, "--metric", "brier", "--votes", "voters").stdout
    assert float(printed.split()[-1]) == pytest.approx(expected, abs=1e-5)


def test_a_file_of_names_under_a_metric_of_probabilities_is_given_its_own_score(tmp_path):
    c = competition_of(tmp_path, "class")
    c.recipe["data"]["metric"] = "logloss"
    right = c.oof["a"][list(LABELS)].to_numpy().argmax(axis=1) == c.y.argmax(axis=1)
    messages = outfold("submit", c.save(), "-o", tmp_path / "out.csv").stderr
    assert f"they score accuracy {right.mean():.4f}" in " ".join(messages.split())


@pytest.mark.parametrize(
    ("form", "metric", "mark"),
    [("tags", "f2", ";"), ("tags", "f2", ", "), ("ranked", "map:3", ",")],
)
def test_lists_are_joined_as_the_samples_are(tmp_path, form, metric, mark):
    c, out = competition_of(tmp_path, form), tmp_path / "out.csv"
    c.recipe["data"]["metric"] = metric
    spaced, score = c.submit().tags, score_file(out, tmp_path / "truth.csv", metric)
    c.write("sample.csv", wide("tags", value=mark.join(LABELS[:3]))(c.test_ids))
    assert list(c.submit().tags) == list(spaced.str.replace(" ", mark))
    assert score_file(out, tmp_path / "truth.csv", metric) == score
    assert not check_file(sent(out), tmp_path / "sample.csv", tmp_path / "train.csv")


def test_check_reads_labels_that_have_gaps(tmp_path):
    c = competition_of(tmp_path, "numbers")
    c.write("train.csv", c.frame(c.ids, np.where(c.y > 130, np.nan, c.y)))
    assert not check_file(*(tmp_path / f"{name}.csv" for name in ("test_a", "sample", "train")))


def test_a_function_of_probabilities_scores_a_ranked_file(tmp_path):
    c = competition_of(tmp_path, "ranked")
    c.recipe["data"]["metric"] = "map:3"
    lists, truth = c.submit().tags.str.split(), read(tmp_path / "truth.csv").tags
    found = score_file(tmp_path / "out.csv", tmp_path / "truth.csv", "top_k_accuracy")
    assert found == np.mean([name in names[:2] for name, names in zip(truth, lists, strict=True)])


def test_a_ranked_list_has_no_exclusive_tags(tmp_path):
    c = competition_of(tmp_path, "tags")
    c.recipe["data"]["metric"], c.recipe["decide"] = "map:2", {"exclusive": ["road", "tree"]}
    assert "map:2 ranks all labels" in c.refusal()
