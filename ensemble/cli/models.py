"""Commands for exported models."""

import os
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ensemble.cli.recipes import from_name, job_or_plan
from ensemble.cli.root import PATH, force_option, runs_recipe, wrote

if TYPE_CHECKING:
    from ensemble.pipeline.options import Options


@click.command()
@runs_recipe
@click.option("-o", "--output", type=PATH, required=True, help="A folder.")
@from_name
@click.option("--offline", is_flag=True, help="Add the wheels to install it without internet.")
@force_option
def export(options: "Options", output: Path, name: str | None, offline: bool, force: bool) -> None:
    """Write one folder that predicts new data on its own."""
    from ensemble.commands import actions

    actions.export(job := job_or_plan(options, name), output, force, offline)
    wrote(output, f"{job.board().summary()}")


@click.command()
@click.argument("model", type=PATH)
@click.option("-o", "--output", type=PATH, required=True)
@click.option("--images", type=PATH, multiple=True, help="A folder of images, or one image.")
@click.option("--table", "tables", multiple=True, metavar="NAME=FILE", help="An imported table.")
@click.option("--metadata", type=PATH, multiple=True, help="A file with the feature columns.")
@click.option("--sample", type=PATH, help="Predict this file's ids, in its order.")
@click.option("--probabilities", is_flag=True, help="Write the id and a column per label.")
@click.option("--no-check-test", is_flag=True, help="Accept tables unlike their OOF predictions.")
@force_option
def predict(
    model: Path,
    output: Path,
    images: tuple[Path, ...],
    tables: tuple[str, ...],
    metadata: tuple[Path, ...],
    sample: Path | None,
    probabilities: bool,
    no_check_test: bool,
    force: bool,
) -> None:
    """Apply an export to new images or tables."""
    from ensemble.commands.predicting import load
    from ensemble.submissions.sample import Sample
    from oof.data.files import write_sheet
    from oof.store import Output
    from oof.threads import CALM

    os.environ.update(CALM | os.environ)  # networks run in this process, on every core
    files: dict[str, list[Path]] = {}
    for name, _, file in (table.partition("=") for table in tables):
        files.setdefault(name, []).append(Path(file))
    inputs = [*images, *chain(*files.values()), *metadata, *filter(None, [sample])]
    destination = Output(output, "submission", force, inputs)
    ids = Sample.read(sample).ids if sample else None
    frame = load(model).predict(
        images, files, metadata, ids, probabilities, check_test=not no_check_test
    )
    with destination.writing() as draft:
        write_sheet(draft, frame)
    wrote(output, f"{frame.height:,} rows")


COMMANDS = (export, predict)
