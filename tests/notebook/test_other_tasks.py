"""Results and exports of the tasks that have no row of numbers per image."""

import pytest

import outfold
from ensemble.tasks.ordering.demo import Flights
from ensemble.tasks.segmentation.demo import write_data
from tests.competition import read
from tests.segmentation.conftest import Survey


@pytest.mark.slow
@pytest.mark.parametrize("chosen", ["good", "blend"])
def test_a_mask_export_leaves_out_a_model_of_no_weight(tmp_path, chosen):
    write_data(tmp_path, train=40, test=8)
    survey = Survey(tmp_path, tmp_path).bring("bad", lambda mask, rng: 0.9 - 0.8 * mask)
    result = outfold.run(survey.bring_noisy("good").save()).choose(chosen)
    assert result.weights.to_dict() == {"bad": 0, "good": 1}
    assert result.oof["score"].mean() == pytest.approx(result.board.loc[chosen, "score"])
    assert result.test.shape == (8, 2)
    model = outfold.load(result.export(tmp_path / "model"))
    made = dict(model.predict(tables={"good": tmp_path / "good/test"}).rows())
    assert made == dict(read(result.submit(tmp_path / "out.csv")).to_numpy())
    assert result.report().path.with_name("report-wrong-labels.csv").exists()


@pytest.mark.slow
def test_an_ordering_has_its_days_by_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Flights(176, 132, 1, drift=4).write(tmp_path / "train", range(4), seed=0, shuffled=False)
    recipe = {
        "data": {"task": "ordering", "labels": "train"},
        "folds": {"k": 2},
        "match": {"keypoints": 200, "patches": 8},
        "base": {"lone": {"pairs": "linear"}},
    }
    result = outfold.run(recipe, jobs=1)
    assert list(result.oof.index) == list("0123")
    assert (result.oof.sum(axis=1) == 15).all()
    assert result.weights.to_dict() == {"lone": 1}
