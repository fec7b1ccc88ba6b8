import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from ensemble.commands.checking import score_file
from ensemble.commands.opening import open_job
from ensemble.pipeline.options import Options
from ensemble.tasks.ordering.demo import Flights
from ensemble.tasks.ordering.findings import findings
from oof.data.ordering_sets import find_sets
from oof.models.pairs.settings import MatchSettings
from oof.models.pairs.surveying import survey_sets
from tests.browser import assert_a_browser_draws
from tests.competition import outfold, read, refusal

DRAPER = Path(__file__).parents[2] / "recipes/draper.toml"
FLIGHTS = Flights(176, 132, sets_per_place=2, drift=4)
MATCH = MatchSettings(keypoints=250, patches=16)
QUICK = [
    "folds.k=3",
    f"match={{keypoints={MATCH.keypoints}, patches={MATCH.patches}}}",
    "base.patches.settings.n_estimators=25",
    "base.context.settings.n_estimators=5",
    "base.mlp.settings.max_steps=100",
]


def run(command, recipe, *more):
    return outfold(command, recipe, *(part for key in QUICK for part in ("--set", key)), *more)


def blank_sets(folder, names):
    folder.mkdir(exist_ok=True)
    for shade, name in enumerate(names):
        Image.new("RGB", (20, 20), (shade, 0, 0)).save(folder / f"{name}.png")


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """Kaggle's layout under the recipe that is shipped for it, already run."""
    folder = tmp_path_factory.mktemp("draper")
    FLIGHTS.write(folder / "train_sm", range(10, 28), seed=0, shuffled=False)
    Image.new("RGB", (176, 132), "grey").save(folder / "train_sm/set10_2.jpeg")  # all cloud
    truth = FLIGHTS.write(folder / "test_sm", range(1, 7), seed=1, shuffled=True)
    truth.write_csv(folder / "truth.csv")
    sample = truth.with_columns(day=pl.lit("1 2 3 4 5")).reverse()
    sample.write_csv(folder / "sample_submission.csv")
    recipe = Path(shutil.copy(DRAPER, folder))
    assert "would run survey of 18 sets" in run("run", recipe, "--dry-run").stdout
    assert not (folder / "outfold-work").exists()
    run("submit", recipe, "-o", folder / "submission.csv")
    return recipe


@pytest.fixture
def job(recipe):
    return open_job(Options(recipe, overrides=QUICK))


def test_a_drift_gives_the_days_of_new_sets(recipe, job):
    folder = recipe.parent
    assert job.board().chosen.expected[0] > 0.8
    assert score_file(folder / "submission.csv", folder / "truth.csv", "spearman") > 0.8
    assert read(folder / "submission.csv").setId.tolist() == list("654321")
    outfold("check", folder / "submission.csv", "--sample", folder / "sample_submission.csv")
    assert "up to date" in run("run", recipe, "--dry-run").stdout


def test_no_drift_gives_nothing(tmp_path):
    Flights(176, 132, 1, drift=0).write(tmp_path / "train_sm", range(24), seed=0, shuffled=False)
    outfold("init", tmp_path / "train_sm", "-o", tmp_path / "recipe.toml")
    for entry in json.loads(run("board", tmp_path / "recipe.toml", "--json").stdout):
        assert abs(entry["score"]) < 3 * 0.5 / np.sqrt(24)  # a random order's deviation is 0.5


def test_overlapping_sets_share_a_fold_and_their_days(job):
    survey, places = job.contest.survey, np.arange(18) // 2
    assert job.data.groups[::2].tolist() == job.data.groups[1::2].tolist()
    assert len(set(job.data.groups)) == len(set(zip(places, job.shared.folds, strict=True))) == 9
    assert len(survey.twins) >= 36
    assert not np.ptp(survey.twins % 5, axis=1).any()


def test_pairs_that_do_not_register_are_listed(job):
    listed = read(job.survey_folder(job.data.train) / "unregistered.csv")
    assert len(listed) == 4
    assert (listed == "set10_2.jpeg").any(axis=1).all()


def test_names_and_order_leave_no_trace(recipe):
    sets = np.array(find_sets(["1", "2", "3"], [recipe.parent / "test_sm"]))
    shuffled = np.random.default_rng(0).permuted(sets, axis=1)[::-1]
    a, b = (survey_sets(each.tolist(), MATCH) for each in (sets, shuffled))
    assert (a.patches == b.patches).all()
    assert (a.context == b.context).all()
    assert (sets.ravel()[a.pairs] == shuffled.ravel()[b.pairs]).all()
    assert (sets.ravel()[a.twins] == shuffled.ravel()[b.twins]).all()
    assert (
        sets.ravel()[a.precedence.argsort(None)] == shuffled.ravel()[b.precedence.argsort(None)]
    ).all()


def test_a_folds_votes_do_not_depend_on_its_labels(recipe, job):
    days = np.where(job.shared.folds == 0, "5 4 3 2 1", "1 2 3 4 5")
    pl.DataFrame({"setId": job.data.truth.ids, "day": days}).write_csv(recipe.parent / "days.csv")
    changes = ["data.labels=days.csv", "data.images=train_sm"]
    run("run", recipe, "--set", changes[0], "--set", changes[1])
    other = open_job(Options(recipe, overrides=QUICK + changes))
    same = (job.contest.votes["patches"] == other.contest.votes["patches"]).all(axis=1)
    assert (same == (job.shared.folds[job.contest.survey.sets] == 0)).all()


def test_an_export_repeats_the_submission(recipe, tmp_path):
    choice, folder = ("--from", "blend"), recipe.parent
    run("export", recipe, "-o", tmp_path / "model", *choice)
    run("submit", recipe, "-o", tmp_path / "submitted.csv", "--probabilities", *choice)
    inputs = ("--images", folder / "test_sm", "--sample", folder / "sample_submission.csv")
    outfold("predict", tmp_path / "model", *inputs, "--probabilities", "-o", tmp_path / "new.csv")
    new, submitted = (read(tmp_path / name).astype(float) for name in ("new.csv", "submitted.csv"))
    np.testing.assert_allclose(new, submitted, atol=1e-5)  # the last digit follows the threads
    assert new.shape == (6, 6)


def test_a_sweep_and_the_report(recipe, job, tmp_path):
    assert len(json.loads(run("sweep", recipe, "--grid", "decide.beta=0,3", "--json").stdout)) == 2
    found = findings(job)
    assert len(found.parts) == 9
    assert found.drop_costs["patches"][0] > found.drop_costs["context"][0]
    assert "98% of pairs register" in found.parts_title
    assert found.mistakes[0].picture.shape == (132, 480, 3)
    run("report", recipe, "-o", tmp_path / "report.html")
    assert_a_browser_draws(tmp_path / "report.html", least_images=2)


def test_stated_groups_join_the_overlaps(recipe):
    sites = pl.DataFrame({"setId": range(10, 28), "site": [0, *range(16), 0]})
    sites.write_csv(recipe.parent / "sites.csv")
    job = open_job(
        Options(recipe, overrides=[*QUICK, "data.metadata=sites.csv", "folds.group=site"])
    )
    assert job.data.groups.tolist() == [0, 0, *np.repeat(range(1, 8), 2), 0, 0]


@pytest.mark.slow
def test_the_output_fits_drapers_own_sample(recipe, data, tmp_path):
    sample = data / "draper/sample_submission.csv"
    blank_sets(tmp_path / "test", [f"set{i}_{n}" for i in read(sample).setId for n in range(1, 6)])
    given = {"test_images": tmp_path / "test", "sample_submission": sample}
    changes = [part for key, path in given.items() for part in ("--set", f"data.{key}={path}")]
    run("submit", recipe, "-o", tmp_path / "submission.csv", *changes)
    assert "fine" in outfold("check", tmp_path / "submission.csv", "--sample", sample).stdout


@pytest.mark.parametrize(
    ("names", "change", "message"),
    [
        ("set1_1 set1_2 set2_1 set2_2 set3_1", "folds.k=2", "set 3 has the images '1'; every"),
        ("set1_1 set1_2 cover", "folds.k=2", "cover.png: not named set<id>_<n>"),
        ("set1_1 set1_01 set1_2", "folds.k=2", "has the same set and number"),
        ("set1_1 set1_2 set2_1 set2_2", "folds.k=2", "no pair of its sets registers"),
        ("set1_1 set1_2", "base.x.pairs=xgbost", "did you mean 'xgboost'?"),
        ("set1_1 set1_2", "base.x.settings.depth=2", "unknown key 'depth'"),
        ("set1_1 set1_2", "base.mean.pairs=linear", "the board has its own 'mean'"),
        ("set1_1 set1_2", "stack.choose=blend", "'blend' is not on the board"),
        ("set1_1 set1_2", "decide.beta=-1", "decide.beta"),
    ],
)
def test_bad_input_is_refused(tmp_path, names, change, message):
    blank_sets(tmp_path / "train", names.split())
    (tmp_path / "r.toml").write_text('data = {task = "ordering", labels = "train"}\n[base.x]')
    assert message in refusal("run", tmp_path / "r.toml", "--set", change)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.slow
def test_votes_that_diverge_are_refused_and_not_sorted_by_file_name(recipe):
    wild = "base.wild={pairs='mlp', settings={learning_rate=1e9}}"
    assert "diverged" in refusal("run", recipe, "--set", wild)
