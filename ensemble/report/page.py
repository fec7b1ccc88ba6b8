"""The report: a competitor's four questions, answered in one self-contained page."""

import base64
import io
import json
import logging
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ensemble.pipeline import ledger
from ensemble.pipeline.job import Job
from ensemble.report import charts, verdict, wrong_labels
from ensemble.report.findings import Curve, Findings, findings_of
from oof.arrays import Array
from oof.data.names import pick
from oof.errors import OutfoldError
from oof.folds.counts import fold_counts
from oof.folds.registry import fingerprint
from oof.store import Output, walk
from oof.store.atomic import is_stream
from oof.terminal import figure

log = logging.getLogger("outfold")


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    figure: Figure | None


def write_report(job: Job, page: Output, inputs: Sequence[Path]) -> None:
    """The page, and beside it the file of likely wrong labels."""
    found, listed = findings_of(job).findings(job), ""
    if found.wrong_labels is not None and not is_stream(page.path):
        file = page.path.with_name(f"{page.path.stem}-wrong-labels.csv")
        try:
            with Output(file, "list of wrong labels", page.force, inputs).writing() as draft:
                wrong_labels.write(found.wrong_labels, draft)
            listed = file.name
        except OutfoldError as error:  # the user has worked in that file, so it stays
            log.warning(error)
    with page.writing() as draft:
        draft.write_text(render(job, found, listed), encoding="utf-8")


def render(job: Job, found: Findings, wrong_labels_file: str) -> str:
    board = job.board()
    truth, folds = job.shared.truth, job.shared.folds
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(svg=_svg, jpeg=_jpeg, figure=figure)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    with matplotlib.rc_context(charts.STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        lead = (
            "A gain is more than luck where its line (95%) is clear of 0. Grey marks a base model."
        )
        return template.render(
            name=job.options.recipe.name,
            board=board,
            verdict=verdict,
            found=found,
            wrong_labels_file=wrong_labels_file,
            lead=Chart("Gain over a plain average", lead, charts.gains(board)),
            models=_models(found),
            losses=_losses(job, found),
            soundness=_soundness(job, found),
            shared=job.shared,
            labelled=len(job.data.truth.ids),
            fingerprint=fingerprint(truth.ids, folds),
            balance=fold_counts(truth, folds),
        )


def _models(found: Findings) -> list[Chart]:
    return [
        Chart(
            "Weights",
            "What each model counts for in the blend.",
            charts.bars(found.weights, "weight"),
        ),
        Chart(
            "Loss from dropping each",
            "The blend is fitted again without it. A model near 0 can go.",
            charts.costs(found.drop_costs),
        ),
        Chart(
            "Correlation of errors",
            "A weak model can still help if it errs in its own way.",
            charts.correlations(found.errors),
        ),
        Chart(
            "Loss from dropping each metadata column",
            "Columns that say the same thing cover for each other.",
            charts.costs(found.metadata.each if found.metadata else {}),
        ),
    ]


def _losses(job: Job, found: Findings) -> list[Chart]:
    ids, folds, metric = job.shared.truth.ids, job.shared.folds, job.metric_name
    by_fold = {}
    for fold, name in enumerate(job.shared.fold_names):
        own = pick(ids, folds == fold)
        with suppress(OutfoldError):  # a fold with no positives has no AUC
            scores = job.rescored(own, job.data.groups_of(own))
            if np.isfinite(scores.score()):
                low, high = np.clip(scores.interval(), *job.metric.bounds)
                by_fold[name] = (scores.score(), low, high)
    unscored = [name for name in job.shared.fold_names if name not in by_fold]
    note = "With 95% intervals." + f" There is no {metric} for {', '.join(unscored)}." * bool(
        unscored
    )
    thresholds = {name: [curve] for name, curve in found.thresholds.items()}
    return [
        Chart(found.parts_title, "On held-out rows.", charts.bars(found.parts, "")),
        Chart("Score by fold", note, charts.intervals(by_fold, metric)),
        Chart("Thresholds", found.thresholds_title, charts.curves(thresholds, "threshold", metric)),
        Chart(
            "Calibration",
            "Points on the line mean what they say.",
            charts.calibration(found.calibration),
        ),
    ]


def _soundness(job: Job, found: Findings) -> list[Chart]:
    records = ledger.read(ledger.path_for(job.options.recipe, job.options.workdir))
    return [
        *(
            Chart(f"Training: {name}", "A line per fold.", charts.curves(lines, "epoch", name))
            for name, lines in _histories(job).items()
        ),
        Chart(
            "Test against out-of-fold predictions",
            "Averaging over folds pulls test values in a little. A wide gap means other data.",
            charts.shift(found.shift),
        ),
        Chart(
            "Cross-validation against the leaderboard",
            "Numbered as in the ledger.",
            charts.leaderboard(records),
        ),
    ]


def _histories(job: Job) -> dict[str, dict[str, list[Curve]]]:
    """For each loss that training recorded, each model's curves."""
    histories: dict[str, dict[str, list[Curve]]] = defaultdict(lambda: defaultdict(list))
    for stage in walk(job.goals):
        path = job.store.folder(stage) / "history.json"
        epochs = json.loads(path.read_bytes()).get("epochs", []) if path.exists() else []
        for name in epochs[0] if epochs else ():
            if "loss" in name:
                values = np.array([epoch[name] for epoch in epochs], float)
                model = stage.name.rpartition(" fold ")[0] or stage.name
                histories[name.replace("_", " ")][model].append(
                    Curve(np.arange(len(values)) + 1, values)
                )
    return histories


def _svg(chart: Figure) -> str:
    """As an image, in which no script can run."""
    chart.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return _data_uri("image/svg+xml", buffer)


def _jpeg(picture: Array) -> str:
    Image.fromarray(picture).save(buffer := io.BytesIO(), format="jpeg", quality=88)
    return _data_uri("image/jpeg", buffer)


def _data_uri(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
