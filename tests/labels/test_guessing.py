"""The guesses that `init`, `folds`, `check` and `score` share, and what `init` writes of them."""

import tomllib

import numpy as np
import polars as pl
import pytest
from PIL import Image

from ensemble.commands import starter
from ensemble.commands.guessing import guess_labels
from ensemble.commands.guessing.metadata import group_column
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from tests.competition import outfold, refusal

ROWS = 240
IDS = [f"r{n}" for n in range(ROWS)]
RANDOM = np.random.default_rng(0)
FRACTIONS = RANDOM.uniform(0.01, 0.99, ROWS)
FLAG, OTHER_FLAG = RANDOM.integers(2, size=(2, ROWS))
BIRDS = ["American Crow", "Fish Crow", "American Robin", "European Robin", "Blue Jay", "Gray Jay"]
LEAVES = ["apple rust", "apple scab", "pear rust", "pear scab"]


def cycle(values):
    return [values[n % len(values)] for n in range(ROWS)]


def frame(**columns):
    return pl.DataFrame({"id": IDS, **columns})


def sheet(**columns):
    return Sheet.of("other.csv", frame(**columns))


@pytest.fixture
def guess(tmp_path):
    def guess(columns, **evidence):
        frame(**columns).write_csv(tmp_path / "train.csv")
        return guess_labels(tmp_path / "train.csv", **evidence)

    return guess


@pytest.mark.parametrize(
    ("cells", "evidence", "task"),
    [
        (BIRDS, {}, "multiclass"),
        (LEAVES, {}, "multiclass"),
        (["Healthy", "Mosaic Disease", "Brown Streak Disease", "Green Mottle"], {}, "multiclass"),
        (["road", "road water", "water", "clear road"], {}, "multilabel"),
        (["scab", "rust", "scab rust", "healthy"], {}, "multilabel"),
        (["hot dog", "not hot dog"], {}, "binary"),
        (["tench, Tinca", "tiger shark, Galeocerdo", "white shark, man-eater"], {}, "multiclass"),
        (["No Finding", "Mass|Nodule", "Mass"], {}, "multilabel"),
        (["16 0", "7 1", "5"], {}, "multilabel"),
        (["['a']", "['b', 'c']", "[]"], {}, "multilabel"),
        (
            LEAVES,
            {"sample": sheet(**dict.fromkeys(["apple", "pear", "rust", "scab"], 0))},
            "multilabel",
        ),
        (
            ["a", "a b", "b"],
            {"tables": [sheet(**dict.fromkeys(["a", "a b", "b"], 0.3))]},
            "multiclass",
        ),
        (["a", "b", "c"], {"submission": sheet(y="a b"), "metric": "f2"}, "multilabel"),
        (["a", "b", "c"], {"submission": sheet(y="a b"), "metric": "map:2"}, "multiclass"),
        (range(5), {}, "multiclass"),
        (range(5), {"metric": "rmse"}, "regression"),
        (range(5), {"metric": "qwk", "tables": [sheet(pred=FRACTIONS)]}, "regression"),
        (range(3), {"metric": "rmse", "tables": [sheet(a=0.1, b=0.2, c=0.7)]}, "multiclass"),
        (range(1, 101), {"sample": sheet(y=50.5)}, "regression"),
        (range(0, 400, 7), {"metric": "accuracy"}, "multiclass"),
        (FRACTIONS, {}, "regression"),
        (FRACTIONS, {"metric": "logloss"}, "binary"),
    ],
)
def test_the_task_follows_the_evidence(guess, cells, evidence, task):
    assert guess({"y": cycle(cells)}, **evidence).task.name == task


def test_a_score_is_told_from_numbered_classes_by_its_name_or_its_spread(guess, tmp_path):
    assert guess({"score": cycle(range(1, 41))}).task.name == "regression"
    assert guess({"class_id": cycle(range(0, 400, 7))}).task.name == "multiclass"
    for values, task in [
        (np.r_[1:101, RANDOM.normal(40, 15, 3000).clip(1, 100).round()], "regression"),
        (RANDOM.integers(1, 101, 3100), "multiclass"),
    ]:
        pl.DataFrame({"id": range(3100), "y": values}).write_csv(tmp_path / "long.csv")
        assert guess_labels(tmp_path / "long.csv").task.name == task


@pytest.mark.parametrize(
    ("a", "b", "metric", "task"),
    [
        (FRACTIONS, 1 - FRACTIONS, None, "multiclass"),
        (FRACTIONS, 1 - FRACTIONS, "rmse", "regression"),
        (FRACTIONS, FRACTIONS[::-1], "logloss", "multilabel"),
        (cycle([3, 0, 9]), cycle([1, 5]), "kl", "multiclass"),
        (2 * FLAG - 1, 2 * OTHER_FLAG - 1, None, "multilabel"),
    ],
)
def test_several_columns_may_be_soft_labels_votes_or_signs(guess, a, b, metric, task):
    found = guess({"a": a, "b": b}, target=["a", "b"], metric=metric)
    assert (found.task.name, found.labels.unknown) == (task, ())
    assert np.corrcoef(found.truth.y[:, 0], a)[0, 1] > 0.7


def test_the_target_is_the_column_that_the_other_files_point_to(guess):
    columns = {"Eyes": FLAG, "Group": OTHER_FLAG, "appeal": cycle(range(1, 60))}
    with pytest.raises(OutfoldError, match="may be 'appeal' or the 0/1 columns"):
        guess(columns)
    for evidence in (
        {"sample": sheet(appeal=0.5)},
        {"test_rows": sheet(Eyes=0, Group=0)},
        {"tables": [sheet(pred_appeal=FRACTIONS)]},
    ):
        assert guess(columns, **evidence).labels.columns == ("appeal",)
    whales = {"species": cycle("xyz"), "individual_id": cycle("abcdef")}
    assert guess(whales, sample=sheet(top="a b c new")).labels.columns == ("individual_id",)
    assert guess({"boneage": FRACTIONS, "male": FLAG}).labels.columns == ("boneage",)
    kinds = {"kind": cycle("abc"), "view": cycle("xy"), "flag": FLAG}
    assert guess(kinds, sample=sheet(a=0.3, b=0.3, c=0.3)).labels.columns == ("kind",)


@pytest.mark.parametrize(
    ("cells", "evidence", "positive"),
    [
        (["cat", "dog"], {}, "dog"),
        (["cancer", "normal"], {}, "cancer"),
        (["cat", "dog"], {"sample": sheet(cat=0.5)}, "cat"),
        (["cat", "dog"], {"tables": [sheet(pred=cycle([0.8, 0.3]))]}, "cat"),
        (["cancer", "normal"], {"tables": [sheet(pred=cycle([0.2, 0.7]))]}, "normal"),
        (["cancer", "normal"], {"tables": [sheet(cancer=0.3, normal=0.7)]}, "cancer"),
        (["cat", "dog"], {"tables": [sheet(id="", p=cycle([0.8, 0.3]))], "in_order": True}, "cat"),
    ],
)
def test_the_positive_class(guess, cells, evidence, positive):
    found = guess({"label": cycle(cells)}, **evidence)
    assert found.classes[1] == positive
    assert found.truth.y[:2, 0].tolist() == [cell == positive for cell in cells]


@pytest.mark.parametrize(
    ("columns", "group"),
    [
        (
            {"StudyInstanceUID": np.arange(ROWS) // 2, "PatientID": np.arange(ROWS) // 4},
            "PatientID",
        ),
        ({"site_id": cycle([1, 2]), "lesion_id": np.arange(ROWS) // 2}, "lesion_id"),
        ({"patient_id": np.arange(ROWS) // 6, "scan_id": cycle(range(6))}, "patient_id"),
        ({"study_id": np.arange(ROWS) // 6, "series_number": cycle(range(6))}, "study_id"),
        ({"product_id": np.arange(ROWS) // 4}, "product_id"),
        ({"patient": np.arange(ROWS)}, None),
        ({"Group": FLAG, "person": OTHER_FLAG}, None),
        ({"site": cycle(["torso"] * 5 + list("abcde"))}, None),
        ({"taxon_id": cycle(range(100, 130))}, None),
    ],
)
def test_the_group(guess, columns, group):
    assert group_column(guess(columns | {"label": cycle(range(30))})) == group


def save_images(folder, names):
    folder.mkdir()
    for name in names:
        Image.new("L", (40, 20)).save(folder / f"{name}.png")


def init(folder, *options):
    images = ("--images", folder / "train")
    outfold("init", folder / "train.csv", *images, "-o", folder / "r.toml", *options)
    return tomllib.loads((folder / "r.toml").read_text())


def test_a_preset_learns_only_from_safe_columns(tmp_path, monkeypatch):
    dx = np.array(cycle(["mel", "nv", "bcc"]))
    safe = {"age": RANDOM.integers(20, 80, ROWS), "sex": RANDOM.choice(["f", "m"], ROWS)}
    unsafe = {"lesion_id": [f"L{n // 2}" if n % 10 else "" for n in range(ROWS)]}
    unsafe |= {"melanoma": (dx == "mel") * 1, "fold_2": cycle([0, 1]), "note": IDS[::-1]}
    unsafe |= {"proof": np.where((dx == "nv") & FLAG, "follow_up", "histo")}
    frame(dx=dx, lamp=OTHER_FLAG, **safe, **unsafe).write_csv(tmp_path / "train.csv")
    frame(**safe, **unsafe).write_csv(tmp_path / "test.csv")
    frame(dx="nv").write_csv(tmp_path / "sample_submission.csv")
    save_images(tmp_path / "train", IDS)

    monkeypatch.setattr(starter, "find_spec", lambda name: None)
    assert list(init(tmp_path)["base"]) == ["resnet"]
    monkeypatch.setattr(starter, "find_spec", lambda name: name)
    recipe = init(tmp_path)
    assert recipe == init(tmp_path, "--preset", "fast") != init(tmp_path, "--preset", "best")
    assert recipe["base"]["metadata"]["features"] == ["age", "sex"]
    assert recipe["data"]["metadata"] == "test.csv"
    assert recipe["folds"] == {"group": "lesion_id", "ungrouped": [""]}


def test_an_id_may_repeat_where_a_column_names_the_images(tmp_path):
    houses = np.arange(ROWS) // 4
    pl.DataFrame({"photo": IDS, "house": houses, "price": houses**1.5}).write_csv(
        tmp_path / "train.csv"
    )
    save_images(tmp_path / "train", IDS)
    assert init(tmp_path)["folds"]["group"] == "house"
    data = init(tmp_path, "--id", "house")["data"]
    assert (data["id"], data["image"], data["task"]) == ("house", "photo", "regression")
    command = "folds", tmp_path / "train.csv", "--id", "house", "-o", tmp_path / "folds.csv"
    outfold(*command)
    assert len(pl.read_csv(tmp_path / "folds.csv")) == ROWS // 4
    (tmp_path / "train").rename(tmp_path / "elsewhere")
    assert "is also on line 2" in refusal(*command)


def test_init_writes_what_it_took(tmp_path):
    frame(Edema=cycle(["1", "", "0", "-1"]), Effusion=FLAG).write_csv(tmp_path / "train.csv")
    save_images(tmp_path / "train", IDS[:1])
    assert init(tmp_path)["data"]["unknown"] == ["", "-1"]
    frame(label=cycle(["cancer", "normal"])).write_csv(tmp_path / "train.csv")
    assert init(tmp_path)["data"]["classes"] == ["normal", "cancer"]
    frame(pred=np.array(cycle([1, -1])) + 4 * FRACTIONS - 2).write_csv(tmp_path / "oof_a.csv")
    assert init(tmp_path, "--oof", tmp_path / "oof_a.csv")["base"]["a"]["values"] == "logits"
    frame(whale=cycle("abcd")).write_csv(tmp_path / "train.csv")
    frame(whale="a b c").write_csv(tmp_path / "sample_submission.csv")
    assert init(tmp_path)["data"]["metric"] == "map:3"
