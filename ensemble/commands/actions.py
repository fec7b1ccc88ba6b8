"""What the commands do with a job."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ensemble.commands.cleaning import in_use
from ensemble.export.folder import check_destination, write_export
from ensemble.pipeline import ledger, runner
from ensemble.pipeline.job import Job
from oof.data.files import refuse_overwriting, write_sheet
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.store import Stage, replacing, walk


def update(job: Job, also: Sequence[Stage] = ()) -> None:
    """Bring the job's stages up to date."""
    job.store.create()
    goals = [*also, *job.goals]
    with in_use(job, goals):
        if job.options.scheduler:
            with job.workers.cluster():  # so that a wrong address is found before any work
                pass
        runner.run(goals, job.store, job.workers)


def dry_run(job: Job) -> list[str]:
    """What `update` would make, and why."""
    stale = walk(job.goals, job.store.has)
    lines = [f"would run {stage.name}: {job.store.why_stale(stage)}" for stage in stale]
    return lines or ["Everything is up to date."]


def submit(job: Job, path: Path, probabilities: bool = False) -> int:
    """Write a checked submission, note it in the ledger, and return its number of rows."""
    refuse_overwriting(path, job.input_paths)
    job.check_submittable()
    update(job)
    frame = job.submission(probabilities)
    sheet = Sheet.of(path, frame)
    sample = None if probabilities else job.data.sample
    if sample and (
        problems := sample.problems(sheet, partial(job.task.cell_problems, truth=job.data.truth))
    ):
        raise OutfoldError(f"{path} was not written: {'; '.join(problems)}")
    write_sheet(path, frame)
    ledger.record(job, path)
    return frame.height


def write_tables(job: Job, folder: Path) -> list[Path]:
    """The chosen candidate's OOF and test tables, for another recipe to stack on."""
    for name in ("oof.csv", "test.csv"):
        refuse_overwriting(folder / name, job.input_paths)
    update(job)
    return job.write_tables(folder)


def report(job: Job, path: Path) -> None:
    from ensemble.report.page import render

    refuse_overwriting(path, job.input_paths)
    update(job)
    page = render(job)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def export(job: Job, folder: Path) -> None:
    check_destination(folder)
    update(job, job.export_stages())
    write_export(folder, job.task.name, job.export)
