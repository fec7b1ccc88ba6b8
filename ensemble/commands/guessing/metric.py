"""A metric that suits the sample submission, where the user names none."""

from ensemble.commands.guessing.evidence import PredictionFile
from ensemble.commands.guessing.labels import Guess
from ensemble.submissions.sample import Sample
from ensemble.tasks.tables.formats import with_long_form


def likely_metric(guess: Guess, sample: PredictionFile | None) -> str:
    task, truth = guess.task, guess.truth
    if truth.is_soft and not truth.masks:
        return "kl" if task.target.activation == "softmax" else "logloss"
    if sample is None or not task.target.probabilistic:
        return task.default_metric
    is_long = not truth.masks and with_long_form(Sample.of(sample.sheet, sample.id), truth).long
    if len(sample.columns) > 1 or is_long or (sample.fractional and task.name != "binary"):
        return "logloss" if task.target.activation == "softmax" else "auc"
    if task.name == "binary" and not sample.sheet.is_numeric(sample.columns[0]):
        return "accuracy" if sample.cells <= set(truth.classes) else task.default_metric
    lengths = {len(cell.split()) for cell in sample.cells}
    if task.name == "multiclass" and not any(" " in label for label in truth.labels):
        return f"map:{max(lengths)}" if max(lengths) > 1 else task.default_metric
    return task.default_metric
