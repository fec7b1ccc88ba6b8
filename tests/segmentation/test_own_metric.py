import numpy as np
import pytest

from ensemble.commands import actions
from ensemble.commands.checking import score_file
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from ensemble.tasks.segmentation.demo import SIZE
from ensemble.tasks.segmentation.findings import findings
from oof.errors import OutfoldError


def dice_loss(true, predicted):
    total = true.sum() + predicted.sum()
    return 1 - 2 * (true & predicted).sum() / total if total else 0


def wrong_rows(true, predicted):
    """Depends on the masks' shape, and not only on their counts."""
    return (true != predicted).any(axis=1).mean()


def unguarded(true, predicted):
    return (true & predicted).sum() / (true | predicted).sum()


def job_of(survey, metric):
    survey.recipe["data"]["metric"] = metric if isinstance(metric, str) else name_of(metric)
    job = open_job(Options(survey.save(), jobs=1))
    actions.submit(job, survey.folder / "out.csv")
    return job


def name_of(function):
    return f"{__name__}:{function.__name__}"


def test_a_users_function_gets_the_search_and_the_score_of_the_metric_that_it_equals(survey):
    survey.bring_noisy("first").recipe["decide"] = {"rule": "area"}
    built_in, own = (job_of(survey, metric) for metric in ("dice", dice_loss))
    assert not own.metric.greater
    assert own.spec().decision == built_in.spec().decision
    assert own.spec().decision.area > 0
    assert own.board().chosen.score == pytest.approx(1 - built_in.board().chosen.score)
    assert len(findings(own).mistakes)


def test_score_gives_a_users_function_masks_of_their_true_shape(survey):
    job_of(survey.bring_noisy("first"), wrong_rows)
    files = (survey.folder / "out.csv", survey.data / "test_truth.csv")
    pairs = zip(*(survey.masks(file).values() for file in files[::-1]), strict=True)
    expected = np.mean([wrong_rows(*pair) for pair in pairs])
    assert score_file(*files, name_of(wrong_rows), size=SIZE) == pytest.approx(expected)
    with pytest.raises(OutfoldError, match="pass --size"):
        score_file(*files, name_of(wrong_rows))


def test_a_function_that_gives_no_number_for_empty_masks_is_refused(survey):
    with pytest.raises(OutfoldError, match="gives nan where the true mask has 0 pixels"):
        job_of(survey.bring_noisy("first"), unguarded)
