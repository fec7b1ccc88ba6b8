"""A first recipe, from a look at the user's files."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import tomli_w

from ensemble.commands.checking import read_any_truth
from ensemble.stacking.stack import COMBINATIONS
from ensemble.submissions.sample import Sample
from oof.data.arrays import is_array_file, load_arrays
from oof.data.files import expand, read_sheet
from oof.data.fold_column import fold_column
from oof.data.images import walk
from oof.errors import OutfoldError, some
from oof.learners import LEARNERS
from oof.targets.labels import Labels, guess_id

GROUP_NAME = re.compile(r"(patient|subject|person|user|site|case|group)[ _]?(id)?", re.IGNORECASE)
FOLD_MARK = re.compile(r"[-_. ]?(fold|(?<![a-z])f)[-_ ]?\d+", re.IGNORECASE)
NUMBERED = re.compile(r"_?\d+$")
ROLE_MARK = re.compile(
    r"(?<![a-z])(oofs?|test|sub|submission|val|valid|train|preds?|predictions?)(?![a-z])", re.I
)
TRAIN_MARK = re.compile(r"(?<![a-z])train(ing)?(?![a-z])", re.IGNORECASE)
REMARKS = {
    "task": "guessed from the labels",
    "metric": "set the competition's own",
    "group": "rows that share this stay in one fold",
    "tta": 'use "d4" where images have no up, and "none" where they have a left',
}


@dataclass(frozen=True)
class Starter:
    recipe: Path
    labels: Path | None = None
    images: Sequence[Path] = ()
    test_images: Sequence[Path] = ()
    sample: Path | None = None
    oof: Sequence[Path] = ()
    test: Sequence[Path] = ()
    id: str | None = None
    target: Sequence[str] = ()
    task: str | None = None
    metric: str | None = None
    group: str | None = None
    order: str | None = None

    def text(self) -> str:
        sample_path = self.sample or self._sample_nearby()
        sample = Sample.read(sample_path, self.id) if sample_path else None
        path = self.labels or self._table_with_truth()
        labels = self._open(path, sample)
        task, _, separator = read_any_truth(labels, self.task, self.metric)
        wants_numbers = sample and len(sample.columns) > 1 and task.target.probabilistic
        metric = self.metric or task.default_metric
        if not self.metric and wants_numbers:
            metric = "logloss" if task.target.activation == "softmax" else "auc"
        columns = {} if path.is_dir() else {"id": labels.id, "target": _one_or_list(labels.columns)}
        data = {
            "task": task.name,
            "labels": self._relative([path]),
            **columns,
            "separator": separator,
            "images": self._relative(self.images),
            "test_images": self._relative(self.test_images or self._test_images_nearby(path)),
            "sample_submission": self._relative([sample_path] if sample_path else []),
            "metric": metric,
        }
        others = [c for c in labels.sheet.columns if c != labels.id and c not in labels.columns]
        group = self.group or next(filter(GROUP_NAME.fullmatch, others), None)
        own_folds = self.labels and fold_column(labels.sheet) and self._relative([path])
        sections: dict[tuple[str, ...], dict[str, Any]] = {
            ("data",): data,
            ("folds",): {"group": group, "file": own_folds or None},
        }
        bases = self._tables() or ({} if self.images or path.is_dir() else None)
        if bases is None:
            raise OutfoldError(
                "nothing to learn from; pass --images DIR, or --oof with predictions"
            )
        if self.images or not bases:
            bases |= task.starting_models
        sections |= {("base", name): keys for name, keys in bases.items()}
        body = [_section(name, keys) for name, keys in sections.items()]
        return "\n".join(["# Paths are relative to this file.\n", *filter(None, body)])

    def _open(self, path: Path, sample: Sample | None) -> Labels:
        if path.is_dir():
            return Labels.open(path, None, ())
        sheet = read_sheet(path, self.id or (sample.id if sample else None))
        id_column, target = self.id, self.target
        if sample:
            id_column = id_column or sheet.lookup(sample.id)
            target = target or (sample.columns if all(map(sheet.lookup, sample.columns)) else ())
        groups = [self.group, *filter(GROUP_NAME.fullmatch, sheet.columns)]
        return Labels.of(sheet, id_column, target, groups)

    def _sample_nearby(self) -> Path | None:
        found = list(self.labels.parent.glob("[sS]ample*[sS]ubmission*.csv")) if self.labels else []
        return found[0] if len(found) == 1 else None

    def _test_images_nearby(self, labels: Path) -> list[Path]:
        """Beside train-jpg lies test-jpg, and beside train/images lies test/images."""
        twins: list[Path] = []
        for folder in self.images or filter(Path.is_dir, [labels]):
            homes = [(folder, ""), (folder.parent, folder.name)]
            named = (
                home.with_name(TRAIN_MARK.sub(word, home.name)) / below
                for home, below in homes
                if TRAIN_MARK.search(home.name)
                for word in ("test", "Test", "testing", "Testing")
            )
            twins += islice((twin for twin in named if twin.is_dir() and any(walk([twin]))), 1)
        return twins

    def _table_with_truth(self) -> Path:
        """With no labels file, the table whose rows most other tables have too."""
        files = [file for file in expand(self.oof) if not is_array_file(file)]
        if not files or any(len(group) > 1 for group in _by_model(files).values()):
            raise OutfoldError("name the labels file; only a whole OOF table can stand in for it")
        rows = list(map(self._rows, files))
        return files[rows.index(Counter(rows).most_common(1)[0][0])]

    def _tables(self) -> dict[str, dict[str, Any]]:
        oofs, tests = _by_model(expand(self.oof)), _by_model(expand(self.test))
        for stem in dict.fromkeys(NUMBERED.sub("", name) for name in list(oofs)):
            names = [name for name in oofs if NUMBERED.sub("", name) == stem]
            if len(names) > 1 and self._share_no_rows([oofs[name][0] for name in names]):
                for side in (oofs, tests):
                    if joined := [file for name in names for file in side.pop(name, [])]:
                        side[stem or "model"] = joined
        if len(oofs) == len(tests) == 1:
            tests = dict(zip(oofs, tests.values(), strict=True))
        if tests and oofs.keys() != tests.keys():
            raise OutfoldError(
                f"cannot pair --oof and --test for {some(sorted(oofs.keys() ^ tests.keys()))}; "
                "name the files alike, as in oof_a.csv and test_a.csv, or add `test` in the recipe"
            )
        tables = {}
        for name, files in oofs.items():
            bare = [
                f
                for f in files + tests.get(name, [])
                if is_array_file(f) and len(load_arrays(f)) == 1
            ]
            if bare and not self.order:
                raise OutfoldError(f"{bare[0]}: its rows have no ids; pass --order train or fold")
            taken = name in ("auto", "resnet" if self.images else "", *COMBINATIONS, *LEARNERS)
            tables[f"{name}_table" if taken else name] = {
                "oof": self._relative(files),
                "test": self._relative(tests.get(name, [])),
                "order": self.order if bare else None,
            }
        return tables

    def _share_no_rows(self, files: Sequence[Path]) -> bool:
        """Numbered files are one model's folds if so, and otherwise several models."""
        if any(map(is_array_file, files)):
            return False
        seen: set[str] = set()
        for rows in map(self._rows, files):
            if not seen.isdisjoint(rows):
                return False
            seen |= rows
        return True

    def _rows(self, file: Path) -> frozenset[str]:
        sheet = read_sheet(file, self.id)
        return frozenset(sheet.text(self.id or guess_id(sheet)))

    def _relative(self, paths: Sequence[Path]) -> str | list[str] | None:
        return _one_or_list([self._from_recipe(path).as_posix() for path in paths]) or None

    def _from_recipe(self, path: Path) -> Path:
        if not path.exists():
            raise OutfoldError(f"{path}: no such file or folder; correct the path")
        home = self.recipe.parent
        if path.absolute().is_relative_to(home.absolute()) and ".." not in path.parts:
            return path.absolute().relative_to(home.absolute())  # a link to the data stays one
        near = Path(os.path.relpath(path.resolve(), home.resolve()))
        return path.resolve() if near.parts.count("..") > 2 else near


def _by_model(files: Sequence[Path]) -> dict[str, list[Path]]:
    """Files by model name: the path less what all share, the fold, and words such as oof."""
    if not files:
        return {}
    root = Path(os.path.commonpath([file.resolve().parent for file in files]))
    models: dict[str, list[Path]] = {}
    for file in dict.fromkeys(files):
        name = file.resolve().relative_to(root).as_posix()
        name = re.sub(r"\.(csv|tsv|txt|parquet|pq|np[yz])(\.\w+)?$", "", name, flags=re.IGNORECASE)
        short = re.sub(r"[\W_]+", "_", ROLE_MARK.sub("", FOLD_MARK.sub("", name))).strip("_")
        short = short or "model"
        # Only the folds of one model may share a name.
        if short in models and not FOLD_MARK.search(name):
            short = name
        models.setdefault(short, []).append(file)
    return models


def _one_or_list(items: Sequence[str]) -> str | list[str]:
    return items[0] if len(items) == 1 else list(items)


def _section(name: tuple[str, ...], keys: dict[str, Any]) -> str:
    lines = [
        tomli_w.dumps({key: value}).rstrip() + (f"  # {REMARKS[key]}" if key in REMARKS else "")
        for key, value in keys.items()
        if value is not None
    ]
    title = ".".join(tomli_w.dumps({part: 0}).removesuffix(" = 0\n") for part in name)
    return "\n".join([f"[{title}]", *lines, ""]) if lines else ""
