"""A first recipe, from a look at the user's files. Every guess is written into it."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ensemble.commands.guessing import Guess, guess_labels, nearby
from ensemble.commands.guessing.evidence import PredictionFile
from ensemble.commands.guessing.images import image_column, image_files, usual_size
from ensemble.commands.guessing.metadata import feature_columns, group_column
from ensemble.commands.guessing.metric import likely_metric
from ensemble.commands.guessing.tables import TableFiles, pair_tables, table_with_truth
from ensemble.pipeline.recipe_text import toml_section
from ensemble.stacking.stack import COMBINATIONS
from ensemble.submissions.sample import Sample
from ensemble.tasks import TableTask
from ensemble.tasks.tables.formats import with_long_form
from ensemble.tasks.tables.presets import Facts, plan_models
from oof.data.files import expand, read_sheet
from oof.data.fold_column import fold_column
from oof.data.images import list_images
from oof.data.metadata import Metadata
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.folds.groups import placeholders
from oof.learners import LEARNERS
from oof.models.imported import ImportedTable, guessed_keys

log = logging.getLogger("outfold")

REMARKS = {
    "task": "guessed from the labels",
    "classes": "no, and then yes",
    "unknown": "such cells are left out of the loss and the score",
    "image": "the column that names each image",
    "metric": "set the competition's own",
    "group": "rows that share this stay in one fold",
    "ungrouped": "each row with such a value is a group of its own",
    "features": "keep only what is known before the label is",
    "values": "guessed from the table",
    "tta": 'use "d4" where images have no up, and "none" where they have a left',
}
Keys = dict[str, Any]


@dataclass(frozen=True)
class Starter:
    """Its fields are the options of `init`."""

    recipe: Path
    labels: Path | None = None
    images: Sequence[Path] = ()
    test_images: Sequence[Path] = ()
    sample: Path | None = None
    metadata: Sequence[Path] = ()
    oof: Sequence[Path] = ()
    test: Sequence[Path] = ()
    id: str | None = None
    target: Sequence[str] = ()
    unknown: Sequence[str] = ()
    task: str | None = None
    metric: str | None = None
    group: str | None = None
    no_group: bool = False
    order: str | None = None
    preset: str | None = None

    def text(self) -> str:
        if self.metric:
            self._guess.task.check_metric(self.metric)
        sections: dict[tuple[str, ...], Keys] = {("data",): self._data(), ("folds",): self._folds()}
        sections |= {("base", name): keys for name, keys in self._models().items()}
        body = [
            toml_section(name, self._relative(keys), REMARKS) for name, keys in sections.items()
        ]
        return "\n".join(["# Paths are relative to this file.\n", *filter(None, body)])

    def _data(self) -> Keys:
        guess, labels = self._guess, self._guess.labels
        in_file = not self._labels_path.is_dir()
        needs_test_rows = self._test_rows and (self._image or self._features)
        return {
            "task": guess.task.name,
            "labels": [self._labels_path],
            "id": labels.id if in_file else None,
            "image": self._image,
            "target": _one_or_list(labels.columns) if in_file else None,
            "classes": list(guess.classes),
            "unknown": list(labels.unknown),
            "separator": labels.separator,
            "images": list(self.images),
            "test_images": self._test_folders,
            "metadata": list(self.metadata) or [s.path for s in self._sheets if needs_test_rows],
            "sample_submission": self._sample and [self._sample.sheet.path],
            "metric": self.metric or likely_metric(guess, self._sample),
        }

    def _folds(self) -> Keys:
        own_folds = self.labels and fold_column(self._guess.sheet)
        return {
            "group": False if self.no_group else self._group,
            "ungrouped": placeholders(self._group_cells),
            "file": [self.labels] if own_folds else None,
        }

    def _models(self) -> dict[str, Keys]:
        task, trained = self._guess.task, {}
        if self._preset:
            trained = plan_models(self._preset, self._facts())
        elif self._trains:
            trained = task.starting_models
            if isinstance(task, TableTask):
                log.info(
                    'For stronger models, install outfold with its "timm" extra and init again'
                )
        elif not self._tables:
            raise OutfoldError(
                "nothing to learn from; pass --images DIR, or --oof with predictions"
            )
        taken = {"auto", *trained, *COMBINATIONS, *LEARNERS}
        return {
            f"{name}_table" if name in taken else name: self._table(files)
            for name, files in self._tables.items()
        } | trained

    def _table(self, files: TableFiles) -> Keys:
        if (bare := files.without_ids) and not self.order:
            raise OutfoldError(f"{bare[0]}: its rows have no ids; pass --order train or fold")
        keys: Keys = {"oof": files.oof, "test": files.test, "order": self.order if bare else None}
        if not isinstance(self._guess.task, TableTask):
            return keys
        table, guess = ImportedTable.model_validate(keys), self._guess
        return keys | guessed_keys(table, guess.truth, guess.labels.id, self._sample_ids)

    def _facts(self) -> Facts:
        return Facts(len(self._image_files), usual_size(self._image_files), self._features)

    @cached_property
    def _guess(self) -> Guess:
        return guess_labels(
            self._labels_path,
            self.id,
            self.target,
            self.task,
            self.metric,
            sample=self._sample.sheet if self._sample else None,
            tables=[files.example(self.id) for files in list(self._tables.values())[:1]],
            test_rows=self._test_rows,
            unknown=self.unknown,
            other=[self.group] if self.group else [],
            several_rows=bool(self.images),
            in_order=self.order == "train",
        )

    @cached_property
    def _labels_path(self) -> Path:
        return self.labels or table_with_truth(self.oof, self.id)

    @cached_property
    def _tables(self) -> dict[str, TableFiles]:
        return pair_tables(self.oof, self.test, self.id)

    @cached_property
    def _sample(self) -> PredictionFile | None:
        path = self.sample or (self.labels and nearby.sample(self.labels))
        return PredictionFile.of(read_sheet(path, self.id), self.id) if path else None

    @cached_property
    def _sample_ids(self) -> list[str] | None:
        if not self._sample:
            return None
        sample = with_long_form(Sample.of(self._sample.sheet, self._sample.id), self._guess.truth)
        return list(dict.fromkeys(sample.ids))

    @cached_property
    def _test_rows(self) -> Sheet | None:
        return nearby.read(nearby.test_rows(self.labels)) if self.labels and not self.test else None

    @cached_property
    def _sheets(self) -> list[Sheet]:
        """Of metadata: those that are named, or else the test rows."""
        id_column = self._guess.labels.id
        named = [read_sheet(path, id_column) for path in expand(self.metadata)]
        return named or [s for s in [self._test_rows] if s and s.lookup(id_column)]

    @property
    def _train_folders(self) -> Sequence[Path]:
        return self.images or list(filter(Path.is_dir, [self._labels_path]))

    @cached_property
    def _test_folders(self) -> list[Path]:
        return list(self.test_images or nearby.test_images(self._train_folders))

    @cached_property
    def _image_files(self) -> list[Path]:
        return image_files(self._train_folders)

    @cached_property
    def _image(self) -> str | None:
        return image_column(self._guess, self._image_files) if self.images else None

    @cached_property
    def _metadata(self) -> Metadata:
        return Metadata(self._sheets, self._guess.labels.id, self._guess.sheet, self._image)

    @cached_property
    def _group(self) -> str | None:
        return None if self.no_group else self.group or group_column(self._guess)

    @cached_property
    def _group_cells(self) -> list[str]:
        group, ids = self._group, self._guess.truth.ids
        return self._metadata.column(group, ids).text(group) if group else []

    @property
    def _trains(self) -> bool:
        return bool(self.images or (self._train_folders and (self.preset or not self._tables)))

    @cached_property
    def _preset(self) -> str | None:
        task, has_timm = self._guess.task, find_spec("timm") is not None
        suits = self._trains and isinstance(task, TableTask)
        if not self.preset:
            return "fast" if suits and has_timm else None
        if not suits:
            fix = f"the {task.name} task has none" if self._trains else "pass --images DIR too"
            raise OutfoldError(f"--preset {self.preset}: {fix}")
        if not has_timm:
            log.warning('This preset needs timm; install outfold with its "timm" extra')
        return self.preset

    @cached_property
    def _features(self) -> list[str]:
        if not self._preset:
            return []
        test = Metadata(self._sheets, self._guess.labels.id, image=self._image)
        if not (test_ids := self._sample_ids):
            listed = list(list_images(self._test_folders)) if self._test_folders else []
            test_ids = test.ids_with(listed) if listed and self._sheets else listed
        return feature_columns(self._guess, self._metadata, test_ids, [self._group])

    def _relative(self, keys: Keys) -> Keys:
        """Without the keys that are unset, and with lists of paths as the recipe must have them."""
        kept = {key: value for key, value in keys.items() if value not in (None, [])}
        for key, value in kept.items():
            if isinstance(value, list) and isinstance(value[0], Path):
                kept[key] = _one_or_list([self._from_recipe(path).as_posix() for path in value])
        return kept

    def _from_recipe(self, path: Path) -> Path:
        if not path.exists():
            raise OutfoldError(f"{path}: no such file or folder; correct the path")
        home = self.recipe.parent
        if path.absolute().is_relative_to(home.absolute()) and ".." not in path.parts:
            return path.absolute().relative_to(home.absolute())  # a link to the data stays one
        if path.resolve().drive != home.resolve().drive:
            return path.resolve()
        near = Path(os.path.relpath(path.resolve(), home.resolve()))
        return path.resolve() if near.parts.count("..") > 2 else near


def _one_or_list(items: Sequence[str]) -> str | list[str]:
    return items[0] if len(items) == 1 else list(items)
