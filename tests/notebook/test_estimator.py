"""`Stacker` among scikit-learn's tools, and the forms of input that it takes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, log_loss, make_scorer, r2_score, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.tree import DecisionTreeClassifier

import outfold
from outfold import OutfoldError, Stacker
from tests.competition import simulate

LABELS = ["road", "main_road", "tree"]


def quick(**parameters):
    return Stacker(**{"learners": [], "k": 2, "choose": "blend"} | parameters)


def binary(rows=300):
    y, tables = simulate("binary", rows)
    return pd.DataFrame(np.hstack(tables), columns=["a", "b"]), y[:, 0]


def framed(values, columns=LABELS):
    return pd.DataFrame(values, [f"r{row}" for row in range(len(values))], columns)


def wide(tables, pattern):
    named = zip("ab", tables, strict=True)
    parts = [framed(t, [pattern.format(n, label) for label in LABELS]) for n, t in named]
    return pd.concat(parts, axis=1)


FORMS = {
    "label last": lambda t: wide(t, "{}_{}").iloc[:, [0, 4, 2, 3, 1, 5]],
    "label first": lambda t: wide(t, "{1}.{0}"),
    "two levels": lambda t: pd.concat({"a": framed(t[0]), "b": framed(t[1])}, axis=1),
    "with ids": lambda t: wide(t, "{}_{}").assign(image_id="x"),
    "polars": lambda t: pl.DataFrame(wide(t, "{}_{}").to_dict("list")),
    "numbered": lambda t: framed(np.hstack(t), [f"{n}_p{at}" for n in "ab" for at in range(3)]),
    "side by side": np.hstack,
    "rows first": lambda t: np.stack(t, axis=1),
    "tables first": np.stack,
    "a list": lambda t: [framed(table) for table in t],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_what_a_dict_gives(form):
    y, tables = simulate("multilabel", 120, 3)
    expected = quick().fit(dict(zip("ab", tables, strict=True)), y)
    stack = quick().fit(FORMS[form](tables), framed(y))
    np.testing.assert_allclose(stack.oof_, expected.oof_, atol=1e-5)
    np.testing.assert_allclose(
        stack.predict_proba(FORMS[form]([table[:2] for table in tables])),
        expected.predict_proba({"a": tables[0][:2], "b": tables[1][:2]}),
        atol=1e-5,
    )


def test_a_wide_frame_is_joined_on_its_index_and_names():
    frame, y = binary()
    y, expected = pd.Series(y), quick().fit(frame, y)
    stack = quick().fit(frame[::-1], y)
    np.testing.assert_array_equal(stack.oof_, expected.oof_)
    np.testing.assert_array_equal(stack.predict(frame[["b", "a"]]), expected.predict(frame))
    assert stack.score(frame[::-1], y) == expected.score(frame, y)
    with pytest.raises(OutfoldError, match="no column 'b'"):
        stack.predict(frame.rename(columns={"b": "c"}))


@pytest.mark.parametrize("classes", [(0, 1), ("cat", "dog"), (False, True)])
def test_two_columns_for_a_binary_target(classes):
    frame, y = binary()
    expected, y = quick().fit(frame, y).oof_, np.array(classes)[y]
    pairs = {name: np.c_[1 - p, p] for name, p in frame.items()}
    for tables in (pairs, np.hstack(list(pairs.values())), np.stack(list(pairs.values()), axis=1)):
        stack = quick().fit(tables, y)
        np.testing.assert_allclose(stack.oof_, expected, atol=1e-5)
        assert stack.classes_.tolist() == list(classes)
        assert accuracy_score(y, stack.predict(tables)) == stack.score(tables, y) > 0.7


def test_whole_numbers_are_classes_or_grades_as_the_tables_say():
    y, tables = simulate("multiclass", 200, 3)
    grades = y.argmax(axis=1)
    assert quick().fit(np.hstack(tables), grades).classes_.tolist() == [0, 1, 2]
    noisy = np.random.default_rng(0).normal(grades[:, None], 0.5, (200, 3))
    stack = quick().fit(noisy, grades)
    assert stack.score(noisy, grades) == pytest.approx(r2_score(grades, stack.predict(noisy)))
    assert sklearn.base.is_regressor(stack)


@pytest.mark.parametrize(
    ("made", "metric", "classifier"),
    [("multiclass", None, True), ("binary", "logloss", True), ("binary", None, False)],
)
def test_fractions_are_soft_labels_where_the_metric_or_their_sum_says_so(made, metric, classifier):
    _, (y, *tables) = simulate(made, 200, 3, tables=3)
    y, cube = y.squeeze(), np.stack(tables, axis=1)
    stack = quick(metric=metric).fit(cube, y)
    assert sklearn.base.is_classifier(stack) == classifier
    assert stack.score(cube, y) > stack.score(cube, y[::-1])


def test_cross_val_score_agrees_with_a_loop():
    frame, y = binary()
    by_hand = [
        roc_auc_score(y[test], quick().fit(frame.iloc[train], y[train]).predict_proba(held)[:, 1])
        for train, test in KFold(2).split(y)
        for held in [frame.iloc[test]]
    ]
    scores = cross_val_score(quick(), frame, y, cv=KFold(2), scoring="roc_auc")
    np.testing.assert_allclose(scores, by_hand)
    own = cross_val_score(quick(metric="auc"), frame, y, cv=KFold(2))
    np.testing.assert_allclose(own, by_hand, atol=1e-5)


def test_a_matrix_of_tags_works_in_scorers_and_cross_val_predict():
    y, tables = simulate("multilabel", 200, 2)
    cube, cv = np.stack(tables, axis=1), outfold.Folds(2)
    assert cross_val_score(quick(), cube, y, cv=cv, scoring="roc_auc").min() > 0.75
    assert cross_val_predict(quick(), cube, y, cv=cv, method="predict_proba").shape == y.shape


def test_a_grid_reaches_into_a_named_learner():
    frame, y = binary()
    learners = [("tree", DecisionTreeClassifier()), ("ridge", "linear")]
    stack = quick(metric="logloss", learners=learners, choose="tree")
    search = GridSearchCV(stack, {"tree__max_depth": [None, 1]}, cv=2).fit(frame, y)
    assert search.best_params_ == {"tree__max_depth": 1}
    assert {"tree", "ridge"} < set(search.best_estimator_.candidates_)
    assert search.score(frame, y) == pytest.approx(-log_loss(y, search.predict_proba(frame)), 1e-4)
    assert stack.set_params(tree=LogisticRegression(C=3)).get_params()["tree__C"] == 3


def test_groups_and_weights_are_routed():
    frame, y = binary()
    given = {"groups": np.arange(300) // 10, "sample_weight": 1 + 4 * y}
    with sklearn.config_context(enable_metadata_routing=True):
        stack = quick().set_fit_request(groups=True, sample_weight=True)
        stack.set_score_request(sample_weight=True)
        run = cross_validate(stack, frame, y, cv=GroupKFold(2), params=given, return_estimator=True)
    for fitted in run["estimator"]:
        assert not np.ptp(fitted.folds_.reshape(-1, 10), axis=1).any()
        assert fitted.oof_[:, 1].mean() > y.mean() + 0.1


@pytest.mark.parametrize("cv", [outfold.Folds(3), KFold(3), list(KFold(3).split(range(300)))])
def test_cv_takes_splitters_and_splits(cv):
    frame, y = binary()
    held_out = [test for _, test in (cv.split(frame, y) if hasattr(cv, "split") else cv)]
    for stack in (quick(cv=cv).fit(frame, y), quick().fit(frame, y, folds=cv)):
        assert [set(stack.folds_[rows]) for rows in held_out] == [{0}, {1}, {2}]


def test_a_wide_frame_may_hold_its_folds_and_metadata():
    frame, y = binary()
    hint = y + np.random.default_rng(0).normal(size=300)
    folds, parameters = np.arange(300) % 3, {"learners": ["linear"], "choose": "linear"}
    apart = quick(**parameters).fit(frame, y, folds, features=hint)
    together = frame.assign(fold=folds, hint=hint)
    stack = quick(feature_columns=["hint"], **parameters).fit(together, y)
    np.testing.assert_array_equal(stack.oof_, apart.oof_)
    np.testing.assert_array_equal(stack.predict_proba(together), apart.predict_proba(frame, hint))


def test_random_state_sets_the_folds():
    frame, y = binary()
    first, again, other = (quick(random_state=seed).fit(frame, y).folds_ for seed in (1, 1, 2))
    assert (first == again).all()
    assert 0.3 < (first == other).mean() < 0.7


@pytest.mark.parametrize("metric", ["f1", f1_score, make_scorer(f1_score)])
def test_a_function_or_a_scorer_is_a_metric(metric):
    frame, y = binary(100)
    stack, weights = quick(metric=metric).fit(frame, y), np.arange(100)
    expected = f1_score(y, stack.predict(frame), sample_weight=weights)
    assert stack.score(frame, y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("task", ["multiclass", "multilabel", "regression"])
def test_a_saved_stacker_predicts_the_same(tmp_path, task):
    y, tables = simulate(task, 150, 3)
    frame = wide(tables, "{}_{}")
    y = np.array(LABELS)[y.argmax(axis=1)] if task == "multiclass" else framed(y)
    stack = quick(learners={"mine": "linear"}, choose="mine", cv=KFold(2)).fit(frame, y)
    stack.save(tmp_path / "stack")
    (tmp_path / "stack/stack/._blend.npz").write_text("left by a Mac")
    opened = outfold.load(tmp_path / "stack")
    np.testing.assert_array_equal(opened.predict(frame), stack.predict(frame))
    assert opened.score(frame, y) == stack.score(frame, y)
    assert opened.weights_.equals(stack.weights_)
    assert "<table" in opened.board_._repr_html_()


def test_tables_unlike_those_of_fit_are_refused_unless_asked():
    y, tables = simulate("regression", 400, 1)
    stack, tables = quick().fit(np.hstack(tables), y[:, 0]), np.hstack(tables)
    with pytest.raises(OutfoldError, match="check_test"):
        stack.predict(np.log(tables))
    assert stack.set_params(check_test=False).predict(np.log(tables)).shape == (400,)


@pytest.mark.parametrize(
    ("parameters", "fit", "message"),
    [
        ({"cv": ShuffleSplit(3, random_state=0)}, {}, "hold each row out once"),
        ({"cv": KFold(3)}, {"groups": np.arange(300) % 7}, "leaks"),
        ({"learners": [("../up", "linear")]}, {}, "cannot be called"),
        ({"learners": [("a", "linear")]}, {}, "rename the table"),
        ({}, {"sample_weight": -np.ones(300)}, "none negative"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_bad_arguments_get_one_line(parameters, fit, message):
    with pytest.raises(OutfoldError, match=message):
        quick(**parameters).fit(*binary(), **fit)


@pytest.mark.parametrize(
    ("change", "message"), [(lambda p, y: y, "truth itself"), (lambda p, y: 1 - p, "fits '0'")]
)
def test_a_leaked_or_inverted_table_is_refused_unless_asked(change, message):
    frame, y = binary()
    frame["b"] = change(frame["b"], y)
    with pytest.raises(OutfoldError, match=f"{message}.*check_oof=False"):
        quick().fit(frame, y)
    assert list(quick(check_oof=False).fit(frame, y).weights_.index) == ["a", "b"]


def test_a_stray_column_among_several_labels_is_named():
    y, tables = simulate("multilabel", 100, 3)
    with pytest.raises(OutfoldError, match="the label of 'age'"):
        quick().fit(wide(tables, "{}_{}").assign(age=expit(1)), framed(y))


@pytest.mark.parametrize("columns", ["age", pd.Index(["age"]), np.array(["age"])])
def test_feature_columns_are_one_name_or_any_list_of_them(columns, tmp_path):
    tables, y = binary()
    frame = tables.assign(age=np.arange(len(y)) % 50)
    stack = quick(feature_columns=columns).fit(frame, y)
    assert list(stack.weights_.index) == ["a", "b"]
    stack.save(tmp_path / "stack")
    assert outfold.load(tmp_path / "stack").feature_columns == ["age"]


@pytest.mark.parametrize("classes", [["cat", "dog"], [1, 2], ["cat", "dog", "eel"]])
def test_a_frame_with_one_column_of_classes_is_read_as_that_column(classes):
    random = np.random.default_rng(0)
    p = random.dirichlet(np.ones(len(classes)), 200)
    y = pd.DataFrame({"kind": [random.choice(classes, p=row) for row in p]})
    framed_y, flat_y = (quick().fit({"a": p}, each) for each in (y, y.kind))
    assert framed_y.predict({"a": p}).tolist() == flat_y.predict({"a": p}).tolist()
    assert framed_y.score({"a": p}, y) == flat_y.score({"a": p}, y.kind)


def test_a_list_of_series_is_a_table_each_and_a_missing_fold_is_refused():
    tables, y = binary()
    listed = quick().fit([tables.a, tables.b], y)
    np.testing.assert_array_equal(listed.oof_, quick().fit(tables, y).oof_)
    with pytest.raises(OutfoldError, match="no value in row 1"):
        quick().fit(tables, y, folds=np.resize([0, np.nan, 1], len(y)))


def test_a_loaded_stacker_asks_for_a_metric_that_was_code(tmp_path):
    def root_error(y, p):
        return np.abs(y - p).mean() ** 0.5

    tables, y = binary(100)
    stack = quick(metric=root_error).fit(tables, y)
    stack.save(tmp_path / "stack")
    loaded = outfold.load(tmp_path / "stack")
    with pytest.raises(OutfoldError, match="is code, which is not saved"):
        loaded.score(tables, y)
    assert loaded.set_params(metric=root_error).score(tables, y) == stack.score(tables, y)
