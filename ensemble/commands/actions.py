"""What the commands do with a job."""

import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ensemble.commands.uses import in_use
from ensemble.export.folder import CONTENTS, write_export
from ensemble.pipeline import ledger, runner
from ensemble.pipeline.job import Job
from ensemble.pipeline.pool import is_plain
from oof.data.files import write_sheet
from oof.data.sheet import Sheet
from oof.errors import OutfoldError, some
from oof.store import Output, Stage, walk
from oof.store.outputs import recorded_beside
from oof.threads import usable_cores

IMPORT_SECONDS = 8  # for a worker to load PyTorch or TensorFlow
TABLE_FILES = ("oof.csv", "test.csv")


def update(job: Job, also: Sequence[Stage] = ()) -> None:
    """Bring the job's stages up to date."""
    goals = [*also, *job.goals]
    with in_use(job, [*goals, *job.export_stages()]):
        runner.run(goals, job.store, job.workers)


def dry_run(job: Job) -> list[str]:
    """What `update` would make, why, and about how long that would take."""
    stale = walk(job.goals, job.store.has)
    lines = [f"would run {stage.name}: {job.store.why_stale(stage)}" for stage in stale]
    if seconds := sum(stage.seconds or 0 for stage in stale):
        cores = usable_cores()
        start = IMPORT_SECONDS * any(stage.heavy and not is_plain(stage) for stage in stale)
        line = f"Estimated time: about {_duration(start + seconds / cores)} on {cores} CPU cores"
        if unknown := [stage.name for stage in stale if stage.heavy and stage.seconds is None]:
            line += f", and more for {some(unknown, 2)}"
        lines.append(line)
    return lines or ["Everything is up to date."]


def submit(job: Job, path: Path, probabilities: bool = False, force: bool = False) -> int:
    """Write a checked submission, note it in the ledger, and return its number of rows."""
    ledger_file = ledger.path_for(job.options.recipe, job.options.workdir)
    ledger.read(ledger_file)  # so that a damaged one is found before any work
    in_ledger = partial(ledger.holds, ledger_file)
    output = Output(path, "submission", force, _inputs(job), recognises=in_ledger)
    job.check_submittable()
    update(job)
    frame = job.submission(probabilities)
    sheet = Sheet.of(path, frame)
    sample = None if probabilities else job.data.sample
    if sample and (
        problems := sample.problems(sheet, partial(job.task.cell_problems, truth=job.data.truth))
    ):
        raise OutfoldError(f"{path} was not written: {'; '.join(problems)}")
    with output.writing() as draft:
        write_sheet(draft, frame)
        checksum = ledger.sha256(draft)
    ledger.record(job, path.name, checksum)
    return frame.height


def write_tables(job: Job, folder: Path, force: bool = False) -> list[Path]:
    """The chosen candidate's OOF and test tables, for another recipe to stack on."""
    outputs = {name: Output(folder / name, "table", force, _inputs(job)) for name in TABLE_FILES}
    update(job)
    with tempfile.TemporaryDirectory() as scratch:
        files = job.write_tables(Path(scratch))
        for file in files:
            with outputs[file.name].writing() as draft:
                shutil.move(file, draft)
    return [folder / file.name for file in files]


def report(job: Job, path: Path, force: bool = False) -> None:
    from ensemble.report.page import write_report

    output = Output(path, "report", force, _inputs(job), recognises=_is_older_report)
    update(job)
    write_report(job, output, _inputs(job))


def export(job: Job, folder: Path, force: bool = False, offline: bool = False) -> None:
    output = Output(folder, "export", force, _inputs(job), index=CONTENTS)
    update(job, job.export_stages())
    with output.writing() as draft:
        write_export(draft, job.task.name, job.export, offline)


def _inputs(job: Job) -> list[Path]:
    return [
        *job.input_paths,
        job.store.root,
        ledger.path_for(job.options.recipe, job.options.workdir),
    ]


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def _is_older_report(path: Path) -> bool:
    """From before outputs were recorded. A later one that its record misses has been edited."""
    if any(line.startswith("report ") for line in recorded_beside(path)):
        return False
    with path.open("rb") as file:
        return b"<title>outfold: " in file.read(1000)
