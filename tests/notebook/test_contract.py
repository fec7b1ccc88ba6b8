"""scikit-learn's own checks, and the examples in the docstrings of the public names."""

import doctest
import subprocess
import sys

import pytest
from sklearn.utils.estimator_checks import check_estimator

import outfold
from outfold import Stacker

REPEATS = "a row's copies share no fold, so repeating a row is not the same as weighting it"
NO_LOGITS = "its X lies from 0 to 1, which is refused as logits"
CANNOT_APPLY = {
    "regression": {
        "check_sample_weight_equivalence_on_dense_data": REPEATS,
        "check_regressor_multioutput": "it wants float64, and the second level works in float32",
        "check_regressors_no_decision_function": "`predict_proba` gives values for any task",
    },
    "binary": {
        "check_sample_weight_equivalence_on_dense_data": REPEATS,
        "check_dtype_object": NO_LOGITS,
        "check_fit_score_takes_y": NO_LOGITS,
        "check_sample_weights_list": NO_LOGITS,
        "check_supervised_y_2d": "a y of one column is a matrix of one label, with no warning",
        "check_classifiers_regression_target": "it is refused, but in other words",
        "check_classifier_not_supporting_multiclass": "it is refused, but in other words",
    },
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", CANNOT_APPLY)
def test_scikit_learns_checks(task):
    """Their X is arbitrary numbers, which only logits or a regression's values can be."""
    stacker = Stacker(task, learners=[], k=2, values="logits", check_oof=False, check_test=False)
    results = check_estimator(stacker, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert {name: error for name, error in failed.items() if name not in CANNOT_APPLY[task]} == {}
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("name", sorted(set(outfold.__all__) - {"OutfoldError"}))
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = getattr(outfold, name).__doc__
    assert "Parameters" in text
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    failed, tried = doctest.DocTestRunner().run(example)
    assert (failed, tried > 0) == (0, True)


def python(code, folder):
    return subprocess.run([sys.executable, *code], cwd=folder, capture_output=True, text=True)


def test_importing_outfold_imports_nothing_else(tmp_path):
    code = "import sys, outfold; print({'numpy', 'oof', 'ensemble'} & set(sys.modules))"
    assert python(["-c", code], tmp_path).stdout == "set()\n"


@pytest.mark.parametrize("file", ["ensemble.py", "oof.py"])
def test_a_users_file_that_hides_ours_is_named_and_not_run(tmp_path, file):
    (tmp_path / file).write_text("print('ran')")
    for code in (["-c", "import outfold; outfold.Stacker"], ["-m", "outfold", "--help"]):
        result = python(code, tmp_path)
        assert (result.returncode, result.stdout) == (1, "")
        assert f"{file} hides outfold's own" in result.stderr.splitlines()[-1]


def test_a_folder_called_oof_hides_nothing(tmp_path):
    (tmp_path / "oof").mkdir()
    assert python(["-m", "outfold", "--help"], tmp_path).returncode == 0
