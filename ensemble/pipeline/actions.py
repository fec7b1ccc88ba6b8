"""What the commands do with a job."""

from collections.abc import Sequence
from pathlib import Path

from ensemble.export.model import check_destination, write_export
from ensemble.pipeline import ledger, runner
from ensemble.pipeline.cleaning import in_use
from ensemble.pipeline.job import Job
from oof.data.files import refuse_overwriting, write_sheet
from oof.data.sheet import Sheet
from oof.errors import OutfoldError
from oof.store import Stage, replacing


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
    stale = runner.walk(job.goals, job.store)
    lines = [f"would run {stage.title}: {job.store.why_stale(stage)}" for stage in stale]
    return lines or ["Everything is up to date."]


def submit(job: Job, path: Path, probabilities: bool = False) -> int:
    """Write a checked submission, note it in the ledger, and return its number of rows."""
    refuse_overwriting(path, job.input_paths)
    job.check_submittable()
    update(job)
    frame = job.submission(probabilities)
    sheet = Sheet.of(path, frame)
    sample = None if probabilities else job.sample
    if sample and (problems := sample.problems(sheet, job.task, job.truth)):
        raise OutfoldError(f"{path} was not written: {'; '.join(problems)}")
    write_sheet(path, frame)
    ledger.record(job, path)
    return frame.height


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
