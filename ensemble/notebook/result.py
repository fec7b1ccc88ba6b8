"""What a finished run offers."""

import html
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from ensemble.commands import actions
from ensemble.commands.opening import open_job
from ensemble.pipeline.job import Job
from ensemble.report.findings import findings_of
from ensemble.report.verdict import comparison, expectation
from oof import progress


@dataclass(frozen=True)
class Report:
    """The report's page, which shows itself in a notebook."""

    path: Path
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        """In a frame, which keeps its styles apart from the notebook's."""
        size = "width: 100%; height: 800px; border: 0"
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="{size}"></iframe>'


class Result:
    """The outcome of `outfold.run`. A notebook shows it as the verdict and the board.

    Attributes
    ----------
    board : DataFrame of shape (candidates, figures)
        Each candidate's cross-fitted score and its gain over the mean, with 95% intervals.
    chosen : str
        The candidate that `oof`, `test`, `submit` and `export` use.
    weights : Series of shape (base models,)
        Each base model's weight in the blend.
    oof : DataFrame of shape (training rows, labels)
        Cross-fitted predictions, indexed by id.
    test : DataFrame of shape (test rows, labels)
        Test predictions, as `outfold submit --probabilities` writes them, indexed by id.
    folds : Series of shape (training rows,)
        The fold of each row of `oof`.
    """

    def __init__(self, job: Job, quiet: bool = False) -> None:
        self._job, self._quiet = job, quiet

    @property
    def board(self) -> pd.DataFrame:
        return self._job.board().to_frame()

    @property
    def chosen(self) -> str:
        return self._job.board().chosen.name

    @property
    def weights(self) -> pd.Series:
        return pd.Series(
            findings_of(self._job).blend_weights(self._job), name="weight", dtype=float
        )

    @cached_property
    def oof(self) -> pd.DataFrame:
        return pd.DataFrame(findings_of(self._job).oof_columns(self._job), self._ids)

    @cached_property
    def test(self) -> pd.DataFrame:
        self._job.check_submittable()
        ids, *columns = self._job.submission(probabilities=True)
        index = pd.Index(ids.to_list(), name=ids.name)
        return pd.DataFrame({column.name: column.to_numpy() for column in columns}, index)

    @property
    def folds(self) -> pd.Series:
        return pd.Series(self._job.shared.numbered_folds, self._ids, name="fold")

    @property
    def _ids(self) -> pd.Index:
        return pd.Index(self._job.shared.truth.ids, name=self._job.data.labels.id)

    def choose(self, candidate: str) -> "Result":
        """The result with this entry of the board as the chosen one, as under `--from`."""
        options = self._job.options  # its file may have been edited, or saved from another dict
        with progress.shown(self._quiet):
            job = open_job(replace(options.choosing(candidate), text=options.recipe_text))
            actions.update(job)
        return Result(job, self._quiet)

    def submit(
        self, path: str | PathLike[str], probabilities: bool = False, force: bool = False
    ) -> Path:
        """Write a checked submission, note it in the ledger, and return its path.

        With `probabilities`, write the id and a column per label instead. Here and below, only an
        earlier output of the same kind is replaced, unless `force` is set.
        """
        with progress.shown(self._quiet):
            actions.submit(self._job, Path(path), probabilities, force)
        return Path(path)

    def report(self, path: str | PathLike[str] | None = None, force: bool = False) -> Report:
        """Write the report, by default as report.html beside the recipe, and return it."""
        file = Path(path or self._job.options.recipe.with_name("report.html"))
        with progress.shown(self._quiet):
            actions.report(self._job, file, force)
        return Report(file, file.read_text("utf-8"))

    def export(
        self, folder: str | PathLike[str], offline: bool = False, force: bool = False
    ) -> Path:
        """Write a folder that predicts on its own, and return its path.

        With `offline`, add the wheels that a machine without internet needs to install outfold.
        """
        with progress.shown(self._quiet):
            actions.export(self._job, Path(folder), force, offline)
        return Path(folder)

    def __repr__(self) -> str:
        return str(self._job.board())

    def _repr_html_(self) -> str:
        board = self._job.board()
        verdict = f"Submit {board.chosen.name!r}. {expectation(board)} {comparison(board)}"
        return f"<p>{html.escape(verdict)}</p>{board._repr_html_()}"
